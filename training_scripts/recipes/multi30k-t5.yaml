# t5-small, fine-tuned on raw Multi30k under the evaluation module. Not run in full.
task: translation
train: ${EVALMT_DATA}/multi30k/train
dev: ${EVALMT_DATA}/multi30k/dev
source_lang: en
target_lang: de
init_from: google-t5/t5-small
trim_vocabulary: true
num_train_epochs: 1
output_dir: runs/multi30k-t5
