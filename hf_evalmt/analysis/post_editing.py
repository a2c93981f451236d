"""The attention heat map (Figure 5) of Huang et al. (2019), and word-level tags to compare copy scores with."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..atomic_io import FilePath
from ..data.tokenizer_adapters import LITERAL_TEXT_OPTIONS
from ..errors import InputError
from ..formats.plain_text import read_lines
from ..input_layout import find_mt_span
from ..models.teacher_forcing import shift_right

_LAYER_INDEX = 1  # the paper shows the second decoder layer


class HeatMap(NamedTuple):
    mt_tokens: list[str]
    output_tokens: list[str]
    attention_weights: list[list[float]]  # [output, mt]
    copy_scores: list[float] | None


@torch.inference_mode()
def compute_heat_map(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, source: str, mt: str, output: str
) -> HeatMap:
    """Return the decoder's cross-attention to `mt`, averaged over heads, with `output` teacher-forced."""
    config = model.config
    inputs = tokenizer(source, mt, text_target=output, return_tensors="pt", **LITERAL_TEXT_OPTIONS).to(model.device)
    labels = inputs.pop("labels")
    inputs["decoder_input_ids"] = shift_right(labels, config.decoder_start_token_id, config.pad_token_id)
    outputs = model(**inputs, output_attentions=True)
    input_ids = inputs["input_ids"][0].tolist()
    mt_span = find_mt_span(input_ids, config.eos_token_id)
    layer_index = min(_LAYER_INDEX, len(outputs.cross_attentions) - 1)
    attention = outputs.cross_attentions[layer_index][0]  # [heads, output, input]
    return HeatMap(
        mt_tokens=[tokenizer.decode([token_id]) for token_id in input_ids[mt_span]],
        output_tokens=[tokenizer.decode([token_id]) for token_id in labels[0].tolist()],
        attention_weights=attention[:, :, mt_span].mean(0).tolist(),
        copy_scores=None if outputs.copy_scores is None else outputs.copy_scores[0].tolist(),
    )


def read_tags(path: FilePath, mts: Sequence[str]) -> list[list[int]]:
    """Return a label for each word of `mts`: 1 for `OK`, 0 for `BAD`.

    A line of `path` has one tag for each word or, as in the WMT tasks, alternating tags for gaps and words.
    """
    tag_rows = [line.split() for line in read_lines(path)]
    while len(tag_rows) > len(mts) and not tag_rows[-1]:
        tag_rows.pop()
    if len(tag_rows) != len(mts):
        raise InputError(f"{path}: has {len(tag_rows)} lines, but there are {len(mts)} segments")
    labels = []
    for line_number, (tags, mt) in enumerate(zip(tag_rows, mts, strict=True), 1):
        word_count = len(mt.split())
        if len(tags) not in (word_count, 2 * word_count + 1) or set(tags) - {"OK", "BAD"}:
            raise InputError(f"{path}, line {line_number}: expected OK or BAD for each of the mt's {word_count} words")
        word_tags = tags if len(tags) == word_count else tags[1::2]
        labels.append([int(tag == "OK") for tag in word_tags])
    return labels
