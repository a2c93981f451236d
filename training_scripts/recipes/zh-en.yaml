# Feng et al. (2020) on your own zh-en files. Score several references with evaluate --lowercase --ref A --ref B.
# Not run at full size. It is meant for GPUs, and accumulates for a single one.
task: translation
train: ${EVALMT_DATA}/zh-en/train
dev: ${EVALMT_DATA}/zh-en/dev
source_lang: zh
target_lang: en
size: base
vocab_size: 30000
evaluator_layers: 6
tie_evaluator_output: false
max_tokens: 4096
gradient_accumulation_steps: 4
learning_rate: 0.0007
warmup_steps: 4000
lr_scheduler_type: inverse_sqrt
num_train_epochs: 13
phase_switch: 0.77
output_dir: runs/zh-en
