# A post-editor for the neural MT of the WMT18-19 en-de task. It first learns from the phrase-based triplets,
# which have many of the same sources.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de-nmt/train
dev: ${EVALMT_DATA}/wmt-ape-en-de-nmt/dev
exclude:
  - ${EVALMT_DATA}/wmt-ape-en-de-nmt/dev
  - ${EVALMT_DATA}/wmt-ape-en-de-nmt/test
source_lang: en
target_lang: de
tokenized: true
init_from: wmt-ape-t5.yaml
num_train_epochs: 1
learning_rate: 0.0003
eval_strategy: no
output_dir: runs/wmt-ape-nmt
