"""Other toolkits training the `tiny` translator, on Multi30k cut into our subwords, with token batches."""

import sys
from pathlib import Path

from ..harness import read_data_lines
from .training import STEPS_PER_ITERATION

MAX_TOKENS = 2048


def _write_subwords():
    from hf_evalmt.data.tokenizer_training import train_tokenizer

    sides = {language: read_data_lines(f"multi30k/train.tok.{language}") for language in ("en", "de")}
    tokenizer = train_tokenizer(sides.values(), 8000)
    for language, texts in sides.items():
        rows = [" ".join(row.tokens[:-1]) + "\n" for row in tokenizer(texts).encodings]
        Path(f"train.{language}").write_text("".join(rows), "utf-8")
        Path(f"dev.{language}").write_text("".join(rows[:20]), "utf-8")
    return [piece for piece in tokenizer.get_vocab() if piece not in tokenizer.all_special_tokens]


def _time_steps(owner, name, timer, count):
    """Make the toolkit's own step method report iterations."""
    step, state = getattr(owner, name), {"steps": 0, "tokens": 0}

    def run_timed_step(self, batch, *args, **kwargs):
        if state["steps"] % STEPS_PER_ITERATION == 1:
            timer.record_iteration(state["tokens"])
            state["tokens"] = 0
        state["steps"] += 1
        state["tokens"] += int(count(batch))
        return step(self, batch, *args, **kwargs)

    setattr(owner, name, run_timed_step)


def train_sockeye(timer):
    from sockeye import train, training

    _write_subwords()
    _time_steps(
        training.EarlyStoppingTrainer, "_step", timer, lambda batch: batch.labels["target_label"].count_nonzero()
    )
    sys.argv[1:] = f"""
        -s train.en -t train.de -vs dev.en -vt dev.de -o out --use-cpu --shared-vocab --max-updates 1000
        --num-layers 4 --transformer-model-size 128 --num-embed 128 --transformer-attention-heads 4
        --transformer-feed-forward-num-hidden 256 --transformer-dropout-prepost 0.15 --transformer-dropout-act 0
        --transformer-dropout-attention 0 --batch-type max-word --batch-size {MAX_TOKENS} --bucket-width 2
        --max-seq-len 64 --decode-and-evaluate 0""".split()
    train.main()


def train_joeynmt(timer):
    from joeynmt import training

    Path("vocab").write_text("\n".join(_write_subwords()) + "\n", "utf-8")
    _time_steps(training.TrainManager, "_train_step", timer, lambda batch: batch.ntokens)
    stack = {"type": "transformer", "num_layers": 4, "num_heads": 4, "hidden_size": 128, "ff_size": 256}
    stack |= {"dropout": 0.15, "layer_norm": "pre", "embeddings": {"embedding_dim": 128, "scale": True}}
    sides = {
        side: {"lang": lang, "level": "word", "voc_file": "vocab"} for side, lang in (("src", "en"), ("trg", "de"))
    }
    Path("out").mkdir()
    config = {
        "name": "tiny",
        "model_dir": "out",
        "use_cuda": False,
        "data": {"train": "train", "dev": "dev", "dataset_type": "plain", **sides},
        "testing": {"eval_metrics": ["bleu"]},
        "training": {"optimizer": "adam", "batch_type": "token", "batch_size": MAX_TOKENS, "label_smoothing": 0.1}
        | {"scheduling": "warmupinversesquareroot", "normalization": "tokens", "early_stopping_metric": "loss"},
        "model": {"tied_embeddings": True, "tied_softmax": True, "encoder": stack, "decoder": stack},
    }
    training.train(0, None, config, skip_test=True)


def train_eole(timer):
    from eole import trainer
    from eole.bin.run.train import train
    from eole.config.run import TrainConfig

    Path("vocab").write_text("".join(f"{piece}\t1\n" for piece in _write_subwords()), "utf-8")
    _time_steps(
        trainer.Trainer,
        "_train_step",
        timer,
        lambda batches: sum(b["tgtlen"].sum() - len(b["tgtlen"]) for b in batches),
    )
    model = {"architecture": "transformer", "layers": 4, "hidden_size": 128, "heads": 4, "transformer_ff": 256}
    model |= {"share_embeddings": True, "share_decoder_embeddings": True, "embeddings": {"word_vec_size": 128}}
    settings = {
        "batch_type": "tokens",
        "batch_size": MAX_TOKENS,
        "optim": "adam",
        "learning_rate": 0.001,
        "num_workers": 0,
    }
    settings |= {"dropout": [0.15], "attention_dropout": [0.0], "label_smoothing": 0.1, "bucket_size": 29000}
    config = {"src_vocab": "vocab", "share_vocab": True, "model": model, "training": settings | {"model_path": "out"}}
    train(TrainConfig(data={"multi30k": {"path_src": "train.en", "path_tgt": "train.de"}}, **config))


TOOLKITS = {"sockeye": train_sockeye, "joeynmt": train_joeynmt, "eole": train_eole}
