# Huang et al. (2019): real triplets 20 times over among millions of synthetic ones, first without the Predictor.
# Not run at full size. It is meant for GPUs, and accumulates for a single one. Decode with --num_beams 4.
task: post-editing
train: ${EVALMT_DATA}/wmt-ape-en-de/train
synthetic: ${EVALMT_DATA}/wmt-ape-en-de/synthetic
oversample: 20
dev: ${EVALMT_DATA}/wmt-ape-en-de/dev
source_lang: en
target_lang: de
tokenized: true
size: base
paper_form: true
norm_first: false
max_tokens: 4096
gradient_accumulation_steps: 6
learning_rate: 0.0007
warmup_steps: 4000
lr_scheduler_type: inverse_sqrt
num_train_epochs: 10
phase_switch: 0.5
eval_steps: 0.02
early_stopping_patience: 10
average_checkpoints: 10
output_dir: runs/wmt-ape-two-stage
