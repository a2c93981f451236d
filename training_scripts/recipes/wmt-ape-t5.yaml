# t5-small as a post-editor, on the 23,000 real triplets of the WMT16-18 en-de task.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de/train
dev: ${EVALMT_DATA}/wmt-ape-en-de/dev
source_lang: en
target_lang: de
tokenized: true
init_from: google-t5/t5-small
trim_vocabulary: true
num_train_epochs: 1.4
eval_strategy: no
save_steps: 0.125
output_dir: runs/wmt-ape-t5
