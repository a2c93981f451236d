"""The metrics, state and prediction files of a training script, under the names of `run_translation.py`."""

import time
from pathlib import Path
from typing import Any

from datasets import Dataset
from transformers import Seq2SeqTrainer
from transformers.trainer_utils import TrainOutput, speed_metrics

from ...atomic_io import open_output
from ...data.corpus import POST_EDITING
from ...inference.post_editing.post_editor import PostEditor
from ...inference.translator import Translator
from ...metrics.corpus_scores import METRIC_NAMES, score_corpus
from ...training.acceleration.patches import override_attributes
from .arguments import ScriptArguments


def _save_metrics(trainer: Seq2SeqTrainer, prefix: str, metrics: dict[str, float]) -> None:
    trainer.log_metrics(prefix, metrics)
    trainer.save_metrics(prefix, metrics)


def save_training_results(trainer: Seq2SeqTrainer, output: TrainOutput) -> None:
    """Write `train_results.json`, `all_results.json` and `trainer_state.json`."""
    _save_metrics(trainer, "train", output.metrics | {"train_samples": len(trainer.train_dataset)})
    trainer.save_state()


def _decode_corpus(trainer: Seq2SeqTrainer, corpus: Dataset, script_args: ScriptArguments) -> list[str]:
    model = trainer.accelerator.unwrap_model(trainer.model)
    num_beams = script_args.num_beams or trainer.args.generation_num_beams
    if script_args.task == POST_EDITING:
        editor = PostEditor(model, trainer.processing_class, num_beams=num_beams)
        return editor(list(corpus["src"]), list(corpus["mt"]))
    return Translator(model, trainer.processing_class, num_beams=num_beams)(list(corpus["src"]))


def save_split_results(
    trainer: Seq2SeqTrainer, prefix: str, corpus: Dataset, encoded_rows: Dataset, script_args: ScriptArguments
) -> dict[str, Any]:
    """Decode a split as the commands do, and write `<prefix>_results.json`. Every process must call this.

    Args:
        trainer: Holds the model and its tokenizer.
        prefix: `eval`, or `predict`, which also writes `generated_predictions.txt`.
        corpus: The text of the split, which is decoded and scored.
        encoded_rows: The result of `encode_corpus`, which gives the loss.
        script_args: Give the task and the number of beams.

    Returns:
        The result of `score_corpus` on the main process, and an empty dictionary on the others.
    """
    start_time = time.time()
    with (
        override_attributes(trainer.args, prediction_loss_only=True),
        override_attributes(trainer, compute_metrics=None),
    ):
        loss = trainer.predict(encoded_rows, metric_key_prefix=prefix).metrics[f"{prefix}_loss"]
    if not trainer.is_world_process_zero():
        return {}
    outputs = _decode_corpus(trainer, corpus, script_args)
    is_post_editing = script_args.task == POST_EDITING
    scores = score_corpus(
        outputs,
        [list(corpus["pe" if is_post_editing else "tgt"])],
        trainer.model.config.target_lang,
        getattr(trainer.args, "tokenized", False),
        baseline=list(corpus["mt"]) if is_post_editing else None,
    )
    token_count = sum(map(len, trainer.processing_class(text_target=outputs)["input_ids"]))
    metrics = {name: scores[name] for name in METRIC_NAMES}
    metrics |= {f"unedited_{name}": scores["baseline"][name] for name in METRIC_NAMES if is_post_editing}
    metrics |= {"loss": loss, "gen_len": token_count / len(outputs), "samples": len(outputs)}
    metrics = {f"{prefix}_{name}": value for name, value in metrics.items()}
    _save_metrics(trainer, prefix, metrics | speed_metrics(prefix, start_time, len(outputs)))
    if prefix == "predict":
        with open_output(Path(trainer.args.output_dir, "generated_predictions.txt")) as file:
            file.write("".join(f"{' '.join(output.splitlines())}\n" for output in outputs).encode())
    return scores
