"""The datasets and the model of a training script."""

import logging
from typing import Any

import datasets
import numpy as np
from datasets import Dataset
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase, TrainingArguments

from ...data.corpus import POST_EDITING, load_corpus
from ...data.dataset_columns import normalize_corpus, resolve_dataset_languages
from ...data.preprocessing import encode_corpus, format_line_numbers
from ...engines.model_loading import load_model
from ...engines.model_resolution import resolve_model_directory
from ...errors import InputError
from ...models import CopyAPEConfig, EvalMTConfig
from ...training.argument_checks import warn_about_unused_settings
from ...training.data_loader import get_row_lengths
from ...training.post_editing.model_factory import new_post_editor
from ...training.translation.model_factory import new_translator
from ..config import RunConfig
from ..corpora import resolve_languages
from .arguments import ScriptArguments

logger = logging.getLogger(__name__)

type Splits = dict[str, Dataset]  # keyed by `train`, `validation` and `test`


def _select_first_rows(dataset: Dataset, split: str, script_args: ScriptArguments) -> Dataset:
    row_count = {
        "train": script_args.max_train_samples,
        "validation": script_args.max_eval_samples,
        "test": script_args.max_predict_samples,
    }[split]
    return dataset if row_count is None or row_count >= len(dataset) else dataset.select(range(row_count))


def _select_splits(available_splits: list[str], args: TrainingArguments) -> list[str]:
    """Return the splits that the run reads, and resolve `do_eval` and `do_predict` where they are None."""
    for flag, split in {"do_train": "train", "do_eval": "validation", "do_predict": "test"}.items():
        if getattr(args, flag) is None:
            setattr(args, flag, split in available_splits)
        elif getattr(args, flag) and split not in available_splits:
            raise InputError(f"{flag} needs --{split}_file, or a dataset with the split {split}")
    is_used = {"train": args.do_train, "validation": args.do_train or args.do_eval, "test": args.do_predict}
    return [split for split in is_used if is_used[split] and split in available_splits]


def _load_dataset_splits(script_args: ScriptArguments, task: str, args: TrainingArguments) -> Splits:
    name = str(script_args.dataset_name)
    try:
        dataset = datasets.load_dataset(
            name, script_args.dataset_config_name, cache_dir=script_args.cache_dir, token=script_args.token
        )
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"{name}: {' '.join(str(error).split())}") from None
    splits = {}
    for split in _select_splits(list(dataset), args):
        rows = _select_first_rows(dataset[split], split, script_args)
        languages = resolve_dataset_languages(rows, task, (script_args.source_lang, script_args.target_lang), name)
        script_args.source_lang, script_args.target_lang = languages
        splits[split] = normalize_corpus(rows, task, languages, f"{name}@{split}")
    return splits


def load_splits(script_args: ScriptArguments, args: TrainingArguments) -> Splits:
    """Return the text of each split that the run reads, and complete the languages in `script_args`."""
    task = str(script_args.task)
    if script_args.dataset_name:
        return _load_dataset_splits(script_args, task, args)
    names = script_args.corpus_names
    splits = _select_splits(list(names), args)
    warn_about_unused_settings((f"{split}_file" for split in names if split not in splits), "without its --do_* flag")
    run_config = RunConfig(task, names[splits[0]], None, script_args.source_lang, script_args.target_lang)
    run_config.init_from = script_args.model_name_or_path
    run_config = resolve_languages(run_config)
    languages = script_args.source_lang, script_args.target_lang = run_config.source_lang, run_config.target_lang
    return {
        split: _select_first_rows(load_corpus(names[split], task, *languages), split, script_args) for split in splits
    }


def create_model(
    script_args: ScriptArguments, args: TrainingArguments, splits: Splits, **settings: Any
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Return the model to train, from `new_translator` or `new_post_editor` with `settings`, and its tokenizer.

    Without `do_train`, a trained model is loaded as it was saved.
    """
    name = script_args.model_name_or_path
    if name is None and not args.do_train:
        raise InputError("without do_train, model_name_or_path must name the model to evaluate")
    is_post_editing = script_args.task == POST_EDITING
    model_directory = None
    if name is not None:
        hub_options = {"cache_dir": script_args.cache_dir, "token": script_args.token}
        model_directory = resolve_model_directory(name, script_args.model_revision, **hub_options)
    try:
        config = model_directory and AutoConfig.from_pretrained(model_directory, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None
    if model_directory and not args.do_train and isinstance(config, CopyAPEConfig if is_post_editing else EvalMTConfig):
        model, tokenizer = load_model(model_directory, str(args.device))
    else:
        settings |= {"source_lang": script_args.source_lang, "target_lang": script_args.target_lang}
        factory = new_post_editor if is_post_editing else new_translator
        init_from = None if model_directory is None else str(model_directory)
        model, tokenizer = factory(next(iter(splits.values())), init_from, **settings)
    if not is_post_editing:
        _apply_prompt_flags(model, tokenizer, script_args)
    return model, tokenizer


def _apply_prompt_flags(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, script_args: ScriptArguments
) -> None:
    """Store `source_prefix` and `forced_bos_token` in the model, so that inference uses them too."""
    if script_args.source_prefix is not None:
        model.config.source_prefix = script_args.source_prefix
    if token := script_args.forced_bos_token:
        token_id = getattr(tokenizer, "lang_code_to_id", {}).get(token, tokenizer.get_vocab().get(token))
        if token_id is None:
            raise InputError(f"forced_bos_token {token} is not in the model's vocabulary")
        model.generation_config.forced_bos_token_id = token_id


def _drop_long_rows(rows: Dataset, script_args: ScriptArguments) -> Dataset:
    limits = [script_args.max_source_length or np.inf, script_args.max_target_length or np.inf]
    is_too_long = (get_row_lengths(rows) > limits).any(1)
    if is_too_long.all():
        raise InputError("every training row is longer than max_source_length or max_target_length")
    if not is_too_long.any():
        return rows
    line_numbers = sorted(set(rows.select(np.flatnonzero(is_too_long))["line"]))
    logger.warning(
        f"Left out {is_too_long.sum():,} training rows that are longer than max_source_length or max_target_length: "
        f"{format_line_numbers(line_numbers)}"
    )
    return rows.select(np.flatnonzero(~is_too_long))


def encode_splits(
    splits: Splits, tokenizer: PreTrainedTokenizerBase, config: PreTrainedConfig, script_args: ScriptArguments
) -> Splits:
    """Return `encode_corpus` of each split. The length limits apply to the training set, so scores cover all rows."""
    encoded = {
        split: encode_corpus(corpus, tokenizer, config, script_args.corpus_names.get(split, split))
        for split, corpus in splits.items()
    }
    if "train" in encoded:
        encoded["train"] = _drop_long_rows(encoded["train"], script_args)
    return encoded
