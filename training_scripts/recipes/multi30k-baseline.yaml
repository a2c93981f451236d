# The translator of multi30k-evalmt.yaml, on the same data for as many updates, without the evaluation module.
task: translation
train: ${EVALMT_DATA}/multi30k/train.tok
dev: ${EVALMT_DATA}/multi30k/dev.tok
source_lang: en
target_lang: de
tokenized: true
size: tiny
num_train_epochs: 25
max_tokens: 8192
muon: true
learning_rate: 0.01
dropout: 0.2
weight_decay: 0.1
use_evaluator: false
output_dir: runs/multi30k-baseline
