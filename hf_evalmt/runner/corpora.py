"""Loading the corpora of a run: generating a missing `mt`, excluding test sources, and holding out a dev set."""

import html
import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple, Unpack

import numpy as np
import xxhash
from datasets import Dataset, Features, Value
from transformers import PreTrainedConfig

from .. import __version__
from ..data.corpus import POST_EDITING, TRANSLATION, load_corpus, read_corpus_languages
from ..engines.model_resolution import resolve_model, resolve_model_directory
from ..errors import InputError
from ..formats.document import ColumnOptions
from ..inference.translator import Translator
from ..languages import Languages, get_base_language
from .config import RunConfig
from .fingerprint import hash_corpus, hash_values, hash_weights

logger = logging.getLogger(__name__)

DEV_FRACTION = 0.1
MAX_DEV_SOURCE_COUNT = 1000
MIN_CALIBRATION_ROW_COUNT = 200  # a smaller held-out dev set gives a warning


class Corpora(NamedTuple):
    """The rows of a run, as text."""

    real: Dataset
    synthetic: Dataset | None
    dev: Dataset | None


def resolve_languages(run_config: RunConfig) -> RunConfig:
    """Return `run_config` with each missing language taken from what the training set declares.

    If the columns are in the opposite order to the languages of the initial model, that model's direction is kept.
    """
    languages = run_config.source_lang, run_config.target_lang
    if all(languages):
        return run_config
    source_lang, target_lang = read_corpus_languages(
        run_config.train, run_config.corpus_task, *languages, **run_config.column_options
    )
    if source_lang and target_lang and not any(languages) and run_config.init_from:
        config, _ = PreTrainedConfig.get_config_dict(resolve_model_directory(run_config.init_from))
        model_languages = [get_base_language(config.get(name)) for name in ("source_lang", "target_lang")]
        if model_languages == [get_base_language(target_lang), get_base_language(source_lang)]:
            source_lang, target_lang = config["source_lang"], config["target_lang"]
    resolved = replace(run_config, source_lang=languages[0] or source_lang, target_lang=languages[1] or target_lang)
    if resolved != run_config:
        logger.info(f"{run_config.train}: source_lang {resolved.source_lang}, target_lang {resolved.target_lang}")
    return resolved


def generate_triplets(
    corpus_name: str, mt_model: str, languages: Languages, **column_options: Unpack[ColumnOptions]
) -> Dataset:
    """Load parallel text, with its targets as `pe` and the translations of `mt_model` as `mt`. The result is cached."""
    pairs = load_corpus(corpus_name, TRANSLATION, *languages, **column_options)
    model_directory = resolve_model(mt_model, False, "mt_model must translate")

    @cache
    def load_translator() -> Translator:  # never called on a cache hit
        logger.info(f"{corpus_name}: translating {len(pairs):,} sources with {mt_model}")
        return Translator(model_directory, languages=languages)

    def add_mt(batch: dict[str, list[str]]) -> dict[str, list[str]]:
        return {"mt": [result.text for result in load_translator().stream(batch["src"])], "pe": batch["tgt"]}

    return pairs.map(
        add_mt,
        batched=True,
        remove_columns="tgt",
        features=Features({"line": Value("int64")} | dict.fromkeys(("src", "mt", "pe"), Value("string"))),
        new_fingerprint=hash_values([hash_corpus(pairs), hash_weights(model_directory), languages, __version__]),
        desc="Translating",
    )


def _normalize_case_and_spaces(source: str) -> str:
    return " ".join(source.casefold().split())


def _extract_word_characters(source: str) -> str:
    """Return a key that does not depend on how `source` was tokenized or escaped."""
    return re.sub(r"\W", "", html.unescape(source).casefold())


def _hash_sources(corpus: Dataset, normalize: Callable[[str], str]) -> np.ndarray:
    """Return a hash in [0, 1] of each row's normalized source."""
    sources = (source for batch in corpus.select_columns("src").iter(10_000) for source in batch["src"])
    return np.fromiter((xxhash.xxh3_64_intdigest(normalize(source).encode()) / 2**64 for source in sources), float)


def split_dev_set(corpus: Dataset) -> tuple[Dataset, Dataset | None]:
    """Return the training rows and the rows of about `DEV_FRACTION` of the sources, or None if there is one source.

    The split of a source depends only on its text, so when the corpus grows, no training row moves to the dev set.
    """
    hashes = _hash_sources(corpus, _normalize_case_and_spaces)
    unique_hashes = np.unique(hashes)  # sorted
    dev_source_count = max(1, int((unique_hashes < DEV_FRACTION).sum()))
    dev_source_count = min(dev_source_count, MAX_DEV_SOURCE_COUNT, len(unique_hashes) - 1)
    if dev_source_count == 0:
        return corpus, None
    is_dev = hashes <= unique_hashes[dev_source_count - 1]
    return corpus.select(np.flatnonzero(~is_dev)), corpus.select(np.flatnonzero(is_dev))


def exclude_sources(corpus: Dataset, excluded_corpus: Dataset) -> Dataset:
    """Return the rows of `corpus` whose source is not in `excluded_corpus`."""
    excluded_hashes = _hash_sources(excluded_corpus, _extract_word_characters)
    is_excluded = np.isin(_hash_sources(corpus, _extract_word_characters), excluded_hashes)
    return corpus.select(np.flatnonzero(~is_excluded))


def _load_real_corpus(name: str, run_config: RunConfig) -> Dataset:
    """Load the `train` or `dev` corpus, which is parallel text if `run_config.mt_model` is set."""
    languages = run_config.source_lang, run_config.target_lang
    if run_config.mt_model:
        return generate_triplets(name, run_config.mt_model, languages, **run_config.column_options)
    return load_corpus(name, run_config.task, *languages, **run_config.column_options)


def _exclude_test_sets(corpus: Dataset, name: str, run_config: RunConfig) -> Dataset:
    """Return the rows of `corpus` whose source is in none of `run_config.exclude`."""
    languages = run_config.source_lang, run_config.target_lang
    for test_name in run_config.exclude or ():
        row_count = len(corpus)
        corpus = exclude_sources(
            corpus, load_corpus(test_name, run_config.corpus_task, *languages, **run_config.column_options)
        )
        logger.info(f"{name}: left out {row_count - len(corpus):,} rows whose source is in {test_name}")
        if len(corpus) == 0:
            raise InputError(f"{name}: every source is in {test_name}, which is excluded")
    return corpus


def load_corpora(run_config: RunConfig) -> Corpora:
    """Load the corpora of a run. Without `run_config.dev`, the dev set is held out from the real training rows."""
    real = _exclude_test_sets(_load_real_corpus(run_config.train, run_config), run_config.train, run_config)
    synthetic = None
    if run_config.synthetic:
        synthetic = load_corpus(run_config.synthetic, run_config.task, run_config.source_lang, run_config.target_lang)
        synthetic = _exclude_test_sets(synthetic, run_config.synthetic, run_config)
    if run_config.dev:
        return Corpora(real, synthetic, _load_real_corpus(run_config.dev, run_config))

    real, dev = split_dev_set(real)
    dev_row_count = 0 if dev is None else len(dev)
    logger.info(f"{run_config.train}: holding out {dev_row_count:,} rows as the dev set")
    if run_config.task == POST_EDITING and dev_row_count < MIN_CALIBRATION_ROW_COUNT:
        logger.warning(
            f"That is too few dev rows for reliable calibration: the model edits only if it improves at least 5 of "
            f"them. About {MIN_CALIBRATION_ROW_COUNT} are needed, which a corpus of "
            f"{MIN_CALIBRATION_ROW_COUNT / DEV_FRACTION:,.0f} rows gives"
        )
    if synthetic is not None and dev is not None:
        synthetic = exclude_sources(synthetic, dev)
    return Corpora(real, synthetic, dev)
