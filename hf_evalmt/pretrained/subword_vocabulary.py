"""Conversion of a pretrained subword vocabulary to byte level, keeping its segmentation algorithm."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, Self

from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.tokenization_utils_base import generate_merges

from ..data.tokenizer_training import SPACE_SPLIT_PATTERN, UNK_TOKEN, create_byte_level_backend
from ..errors import InputError

SYMBOL_BY_BYTE = bytes_to_unicode()
_BYTE_BY_SYMBOL = {symbol: byte for byte, symbol in SYMBOL_BY_BYTE.items()}
_FULL_WIDTH_OFFSET = ord("！") - ord("!")
_MAX_WORD_LENGTH = 64  # in characters; WordPiece takes cubic time in the length of a word
_MAX_BYTES_PER_CHARACTER = 4
_ADDED_SCORE_PENALTY = 10  # an added Unigram subword scores this much below the rarest pretrained one


class SubwordEntry(NamedTuple):
    original_id: int | None  # None for a subword that the backbone lacks
    score: float = 0.0  # the Unigram log probability
    is_added_letter: bool = False  # a complete letter that the backbone lacks


def encode_as_bytes(subword: str) -> str:
    """Return a SentencePiece subword in byte-level symbols."""
    return "".join(SYMBOL_BY_BYTE[byte] for byte in subword.replace("▁", " ").encode())


def decode_subword(subword: str) -> str:
    """Return the text of a byte-level subword, without any incomplete character."""
    return bytes(_BYTE_BY_SYMBOL[symbol] for symbol in subword).decode(errors="ignore")


def is_byte_level(tokenizer: PreTrainedTokenizerBase) -> bool:
    return getattr(tokenizer, "is_fast", False) and "ByteLevel" in str(tokenizer.backend_tokenizer.pre_tokenizer)


@dataclass
class SubwordVocabulary:
    """A byte-level vocabulary.

    Attributes:
        model_type: `Unigram`, `BPE` or `WordPiece`.
        entries: The subwords, in the order of their new ids.
        merges: The BPE merges, by rank.
    """

    model_type: str
    entries: dict[str, SubwordEntry]
    merges: list[tuple[str, str]] = field(default_factory=list)

    def create_backend(self) -> Tokenizer:
        token_ids = {subword: token_id for token_id, subword in enumerate(self.entries)}
        if self.model_type == "Unigram":
            scores = [(subword, entry.score) for subword, entry in self.entries.items()]
            return create_byte_level_backend(models.Unigram(scores, token_ids[UNK_TOKEN]), SPACE_SPLIT_PATTERN)
        if self.model_type == "BPE":
            merges = [pair for pair in self.merges if all(subword in token_ids for subword in (*pair, "".join(pair)))]
            return create_byte_level_backend(models.BPE(token_ids, merges), SPACE_SPLIT_PATTERN)
        model = models.WordPiece(
            token_ids,
            unk_token=UNK_TOKEN,
            continuing_subword_prefix="",
            max_input_chars_per_word=_MAX_BYTES_PER_CHARACTER * _MAX_WORD_LENGTH + 1,
        )
        return create_byte_level_backend(model, SPACE_SPLIT_PATTERN.replace("+", f"{{1,{_MAX_WORD_LENGTH}}}"))

    def select_subwords(self, required: set[str]) -> Self:
        """Return a vocabulary of the `required` subwords and the intermediate results of their BPE merges."""
        ranks = {pair: rank for rank, pair in enumerate(self.merges)}
        selected = required | {merged for subword in required for merged in _iterate_merge_results(subword, ranks)}
        return replace(self, entries={subword: entry for subword, entry in self.entries.items() if subword in selected})


def _iterate_merge_results(subword: str, ranks: dict[tuple[str, str], int]) -> Iterator[str]:
    """Yield the result of each BPE merge that builds `subword`."""
    symbols = list(subword)
    while candidates := [(ranks[pair], index) for index, pair in enumerate(pairwise(symbols)) if pair in ranks]:
        _, index = min(candidates)
        symbols[index : index + 2] = [symbols[index] + symbols[index + 1]]
        yield symbols[index]


def _read_tokenizer_model(tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
    """Return the `model` section of `tokenizer.json`, or its equivalent from SentencePiece files.

    M2M100 has only one SentencePiece file, and Marian one for each language.
    """
    if tokenizer.is_fast:
        return json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    attribute_names = ("spm_source", "spm_target", "sp_model")
    processors = [getattr(tokenizer, name) for name in attribute_names if hasattr(tokenizer, name)]
    if not processors:
        raise InputError(
            f"{tokenizer.name_or_path}: its tokenizer has neither a tokenizer.json nor a SentencePiece model"
        )
    scores = {
        processor.id_to_piece(index): processor.get_score(index)
        for processor in processors
        for index in range(len(processor))
    }
    if all(score.is_integer() for score in scores.values()):  # BPE scores are ranks
        token_ids = {subword: index for index, subword in enumerate(scores)}
        return {"type": "BPE", "merges": generate_merges(token_ids, scores)}
    return {"type": "Unigram", "vocab": list(scores.items())}


def _convert_wordpiece_markers(token_ids: dict[str, int]) -> dict[str, int]:
    """Replace WordPiece's `##` continuation marker by SentencePiece's `▁` word-start marker.

    BERT treats each punctuation mark and Chinese character as a word, so these also get a form without `▁`.
    """
    converted = {}
    for subword, token_id in token_ids.items():
        is_continuation = subword.startswith("##") and len(subword) > 2
        converted[subword[2:] if is_continuation else f"▁{subword}"] = token_id
    for subword, token_id in token_ids.items():
        if re.fullmatch(r"[\W_\u3400-\u9fff]", subword):
            converted[subword] = token_id
    return converted


def _find_missing_characters(token_ids: dict[str, int], characters: str) -> list[str]:
    """Return the non-ASCII `characters`, and capitals of word-initial letters, that are not in `token_ids`."""
    capitals = {subword[1].upper()[0] for subword in token_ids if len(subword) > 3 and subword[0] == "▁"}
    missing = capitals.union(characters) - token_ids.keys()
    return sorted(character for character in missing if not character.isascii() and character != "▁")


def _create_character_merges(subwords: list[str]) -> list[tuple[str, str]]:
    """Return the BPE merges that assemble each one-character subword from its bytes."""
    merges: list[tuple[str, str]] = []
    for subword in subwords:
        if len(subword) == 1:
            symbols = encode_as_bytes(subword)
            merges += zip(accumulate(symbols), symbols[1:], strict=False)
    return merges


def read_subword_vocabulary(
    tokenizer: PreTrainedTokenizerBase, special_tokens: dict[str, int | None], characters: str = ""
) -> SubwordVocabulary:
    """Return `special_tokens`, then the subwords of `tokenizer`, then the bytes and `characters` that it lacks."""
    tokenizer_model = _read_tokenizer_model(tokenizer)
    model_type = tokenizer_model["type"]
    if model_type not in ("Unigram", "BPE", "WordPiece"):
        raise InputError(f"{tokenizer.name_or_path}: its {model_type} tokenizer cannot be made lossless")
    if getattr(tokenizer, "do_lower_case", False) and model_type == "WordPiece":
        raise InputError(f"{tokenizer.name_or_path}: its tokenizer is uncased; a post-editor needs a cased model")
    reserved_ids = set(tokenizer.all_special_ids) | set(getattr(tokenizer, "added_tokens_decoder", ()))
    sorted_vocab = sorted(tokenizer.get_vocab().items(), key=itemgetter(1))
    token_ids = {subword: token_id for subword, token_id in sorted_vocab if token_id not in reserved_ids}
    scores = dict(tokenizer_model["vocab"]) if model_type == "Unigram" else {}
    added_score = min(scores.values(), default=0.0) - _ADDED_SCORE_PENALTY
    has_byte_subwords = is_byte_level(tokenizer)

    def convert_subword(subword: str) -> str:
        return subword if has_byte_subwords else encode_as_bytes(subword)

    entries = {token: SubwordEntry(token_id) for token, token_id in special_tokens.items()}
    marked_token_ids = _convert_wordpiece_markers(token_ids) if model_type == "WordPiece" else token_ids
    for subword, token_id in marked_token_ids.items():
        if "<" in subword and subword != "<":
            continue  # `<` is always a token of its own
        symbols = convert_subword(subword)
        if set(symbols) <= _BYTE_BY_SYMBOL.keys():
            entries[symbols] = SubwordEntry(token_id, scores.get(subword, added_score))
    if "的" in token_ids and model_type == "Unigram":
        # The backbone saw full-width punctuation only after normalization to ASCII, so it shares those embeddings.
        for code_point in range(ord("!"), ord("~") + 1):
            ascii_entry = entries.get(chr(code_point), SubwordEntry(None, added_score))
            entries.setdefault(encode_as_bytes(chr(code_point + _FULL_WIDTH_OFFSET)), ascii_entry)
    for byte, symbol in SYMBOL_BY_BYTE.items():
        entries.setdefault(symbol, SubwordEntry(token_ids.get(f"<0x{byte:02X}>"), added_score))
    missing_characters = [] if has_byte_subwords else _find_missing_characters(token_ids, characters)
    for character in missing_characters:
        entries.setdefault(encode_as_bytes(character), SubwordEntry(None, added_score, character.isalpha()))

    merges = []
    if model_type == "BPE" and not has_byte_subwords:  # the pretrained merges start from characters, not bytes
        merges = _create_character_merges([*token_ids, *missing_characters])
        for prefix, _ in merges:
            entries.setdefault(prefix, SubwordEntry(None))
    merges += [(convert_subword(left), convert_subword(right)) for left, right in tokenizer_model.get("merges", [])]
    return SubwordVocabulary(model_type, entries, list(dict.fromkeys(merges)))
