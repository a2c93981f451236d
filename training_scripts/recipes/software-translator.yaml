# t5-small, fine-tuned on LibreOffice's strings.
task: translation
train: ${EVALMT_DATA}/software-en-de/train.jsonl
dev: ${EVALMT_DATA}/software-en-de/dev.jsonl
source_lang: en
target_lang: de
init_from: google-t5/t5-small
output_dir: runs/software-translator
