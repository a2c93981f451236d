# t5-small as a translator of the neural post-editing task's sources, for `score` to judge its MT with.
task: translation
train: ${EVALMT_DATA}/wmt-ape-en-de-nmt/train
dev: ${EVALMT_DATA}/wmt-ape-en-de-nmt/dev
source_lang: en
target_lang: de
tokenized: true
init_from: google-t5/t5-small
trim_vocabulary: true
num_train_epochs: 0.6
eval_strategy: no
output_dir: runs/wmt-ape-translator
