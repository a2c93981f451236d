# wmt-ape-t5.yaml from t5-base. Not run in full: it is meant for a GPU.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de/train
dev: ${EVALMT_DATA}/wmt-ape-en-de/dev
source_lang: en
target_lang: de
tokenized: true
init_from: google-t5/t5-base
trim_vocabulary: true
num_train_epochs: 2
max_tokens: 2048
learning_rate: 0.0004
eval_steps: 0.25
output_dir: runs/wmt-ape-t5-base
