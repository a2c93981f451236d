# Feng et al. (2020) on WMT14 en-de: 4.5 million pairs, from the Hub.
# Not run at full size. It is meant for GPUs, and accumulates for a single one.
task: translation
train: wmt/wmt14:de-en@train
dev: wmt/wmt14:de-en@validation
source_lang: en
target_lang: de
size: base
vocab_size: 32000
evaluator_layers: 6
tie_evaluator_output: false
max_tokens: 4096
gradient_accumulation_steps: 8
learning_rate: 0.0007
warmup_steps: 4000
lr_scheduler_type: inverse_sqrt
num_train_epochs: 13
phase_switch: 0.77
output_dir: runs/wmt14-en-de
