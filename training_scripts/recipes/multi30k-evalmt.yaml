# A tiny translator from scratch, guided by the evaluation module, on lower-cased, tokenised Multi30k.
task: translation
train: ${EVALMT_DATA}/multi30k/train.tok
dev: ${EVALMT_DATA}/multi30k/dev.tok
source_lang: en
target_lang: de
tokenized: true
size: tiny
num_train_epochs: 12
output_dir: runs/multi30k-evalmt
