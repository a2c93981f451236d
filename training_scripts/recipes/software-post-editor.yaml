# t5-small as a post-editor of stock t5-base, from nothing but LibreOffice's strings and their German.
task: post-editing
train: ${EVALMT_DATA}/software-en-de/train.jsonl
dev: ${EVALMT_DATA}/software-en-de/dev.jsonl
mt_model: google-t5/t5-base
source_lang: en
target_lang: de
init_from: google-t5/t5-small
trim_vocabulary: true
num_train_epochs: 1
eval_strategy: no
output_dir: runs/software-post-editor
