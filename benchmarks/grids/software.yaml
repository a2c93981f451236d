# Fine-tuning t5-small on all strings, with and without the evaluation module, until dev stops improving.
# Not run: it is meant for a GPU.
all: --num_train_epochs 20 --dropout 0.1 --eval_steps 0.05 --early_stopping_patience 3
Plain: &captions {train: software-translator.yaml --use_evaluator false, out_of_domain: multi30k/test}
With the evaluation module: {<<: *captions, train: software-translator.yaml}
