# Fine-tuning t5-small on 2,000 strings, with and without the evaluation module. First write them:
#   awk 'NR % 8 == 0' "$EVALMT_DATA/software-en-de/train.jsonl" | head -n 2000 > software-2000.jsonl
# Each run keeps its last weights, since weight interpolation would hide a difference in forgetting.
all: --train software-2000.jsonl --num_train_epochs 6 --eval_strategy no --save_strategy no
Plain: &captions {train: software-translator.yaml --use_evaluator false, out_of_domain: multi30k/test}
With the evaluation module: {<<: *captions, train: software-translator.yaml}
