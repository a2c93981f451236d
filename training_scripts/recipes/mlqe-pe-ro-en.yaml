# t5-small on 7,000 post-edits of strong neural MT.
task: post-editing
train: ${EVALMT_DATA}/mlqe-pe-ro-en/train
dev: ${EVALMT_DATA}/mlqe-pe-ro-en/dev
source_lang: ro
target_lang: en
tokenized: true
init_from: google-t5/t5-small
trim_vocabulary: true
num_train_epochs: 1
eval_strategy: no
output_dir: runs/mlqe-pe-ro-en
