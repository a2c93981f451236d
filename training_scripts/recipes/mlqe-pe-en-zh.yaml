# XLM-R with a shallow decoder, on 7,000 post-edits of neural MT.
task: post-editing
train: ${EVALMT_DATA}/mlqe-pe-en-zh/train
dev: ${EVALMT_DATA}/mlqe-pe-en-zh/dev
source_lang: en
target_lang: zh
tokenized: true
init_from: FacebookAI/xlm-roberta-base
decoder_layers: 2
trim_vocabulary: true
num_train_epochs: 0.6
eval_strategy: no
output_dir: runs/mlqe-pe-en-zh
