# A tiny post-editor with no pretrained weights, on the 23,000 real triplets of the WMT16-18 en-de task.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de/train
dev: ${EVALMT_DATA}/wmt-ape-en-de/dev
source_lang: en
target_lang: de
tokenized: true
size: tiny
num_train_epochs: 7
eval_steps: 0.25
average_checkpoints: 1
generation_num_beams: 4
output_dir: runs/wmt-ape-scratch
