"""The metrics of Tables 3 and 4 of Feng et al. (2020)."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import torch
from datasets import Dataset
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..data.tokenizer_adapters import LITERAL_TEXT_OPTIONS
from ..engines.translation.teacher_forcing import teacher_force_pairs
from ..engines.translation.token_pairs import get_pair_length
from ..inference.batching import decode_by_length
from ..metrics.corpus_scores import score_corpus
from ..models import EvalMTForConditionalGeneration

type TokenIdPair = tuple[list[int], list[int]]  # source and target

_BATCH_SIZE = 32


@torch.inference_mode()
def _predict_token_ids(model: EvalMTForConditionalGeneration, pairs: list[TokenIdPair]) -> list[dict[str, list[int]]]:
    """Return, for each pair, the teacher-forced argmax ids of the `translator` and of any `evaluator`."""
    teacher_forced = teacher_force_pairs(model, pairs)
    predictions = {"translator": model.translator_output_layer.predict_token_ids(teacher_forced.decoder_states)}
    if model.evaluator is not None:
        evaluator_states = model.compute_evaluator_states(teacher_forced, predictions["translator"])
        predictions["evaluator"] = model.evaluator_output_layer.predict_token_ids(evaluator_states)
    target_lengths = [len(target) for _, target in pairs]
    rows_by_module = {name: token_ids.split(target_lengths) for name, token_ids in predictions.items()}
    return [{name: rows[index].tolist() for name, rows in rows_by_module.items()} for index in range(len(pairs))]


def evaluate_teacher_forcing(
    model: EvalMTForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, encoded_corpus: Dataset, tokenized: bool
) -> dict[str, dict[str, float]]:
    """Return the token accuracy and BLEU of each module's argmax. A past encoder reads the translator's argmax `ŷ`."""
    pairs = dict(enumerate(zip(encoded_corpus["input_ids"], encoded_corpus["labels"], strict=True)))
    predict = partial(_predict_token_ids, model)
    predictions = dict(decode_by_length(predict, pairs, _BATCH_SIZE, get_length=get_pair_length))
    label_ids = [token_id for _, labels in pairs.values() for token_id in labels]
    references = [list(encoded_corpus["tgt"])]
    table = {}
    for module_name in predictions[0]:
        rows = [predictions[index][module_name] for index in pairs]
        predicted_ids = [token_id for row in rows for token_id in row]
        accuracy = fmean(actual == expected for actual, expected in zip(predicted_ids, label_ids, strict=True))
        hypotheses = tokenizer.batch_decode(rows, skip_special_tokens=True)
        bleu = score_corpus(hypotheses, references, model.config.target_lang, tokenized, ["bleu"])["bleu"]
        table[module_name] = {"token_accuracy": 100 * accuracy, "bleu": bleu}
    return table


@torch.inference_mode()
def compute_embedding_cosine(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, hypotheses: Sequence[str], references: Sequence[str]
) -> float:
    """Return the mean cosine similarity between the average token embedding of each hypothesis and its reference."""
    embeddings = model.get_input_embeddings().weight

    def embed_texts(texts: Sequence[str]) -> Tensor:
        """Return `[texts, hidden]`. The sum has the same direction as the average, and exists for an empty text."""
        rows = tokenizer(text_target=list(texts), add_special_tokens=False, **LITERAL_TEXT_OPTIONS)["input_ids"]
        return torch.stack([embeddings[token_ids].sum(0) for token_ids in rows])

    return torch.cosine_similarity(embed_texts(hypotheses), embed_texts(references)).mean().item()
