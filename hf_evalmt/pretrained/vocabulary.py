"""A lossless version of a backbone's tokenizer, and embeddings reordered to match it."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..data.tokenizer_training import EOS_TOKEN, PAD_TOKEN, UNK_TOKEN, wrap_backend
from .subword_vocabulary import (
    SYMBOL_BY_BYTE,
    SubwordVocabulary,
    decode_subword,
    is_byte_level,
    read_subword_vocabulary,
)

type Texts = Iterable[str | list[str]]

# Trimming keeps the first short subwords, so that unseen words are not split into single letters.
_SHORT_SUBWORD_BYTES = 3
_SHORT_SUBWORD_COUNT = 6000


def _find_related_token_ids(subwords: SubwordVocabulary) -> dict[str, list[int]]:
    """Map each added letter to the original ids of the subwords that start with its lower-case form."""
    token_ids_by_initial = defaultdict(list)
    for subword, entry in subwords.entries.items():
        if entry.original_id is not None and not subword.startswith("<"):
            token_ids_by_initial[decode_subword(subword).lstrip()[:1]].append(entry.original_id)
    return {
        subword: token_ids_by_initial[decode_subword(subword).lower()]
        for subword, entry in subwords.entries.items()
        if entry.is_added_letter
    }


def _trim_subwords(subwords: SubwordVocabulary, texts: Texts, protected: Iterable[str]) -> SubwordVocabulary:
    """Keep the `protected` subwords, all bytes, the first short subwords, and those that `texts` use."""
    short_subwords = [subword for subword in subwords.entries if len(subword) <= _SHORT_SUBWORD_BYTES]
    required = {*protected, *SYMBOL_BY_BYTE.values(), *short_subwords[:_SHORT_SUBWORD_COUNT]}
    backend = subwords.create_backend()
    for batch in texts:
        for encoding in backend.encode_batch([batch] if isinstance(batch, str) else batch):
            required.update(encoding.tokens)
    return subwords.select_subwords(required)


class LosslessVocabulary:
    """The byte-level form of a pretrained tokenizer, with the mapping back to its token ids.

    Args:
        base_tokenizer: The pretrained tokenizer.
        texts: If given, subwords that these texts do not use are dropped.
        extra_special_tokens: Additional special tokens, each with its id in `base_tokenizer`.
        characters: Each of these gets a subword if it has none.

    Attributes:
        tokenizer: The lossless tokenizer.
        original_ids: For each new id, the id in `base_tokenizer`, or None for an added subword.
        known_characters: The characters that have a pretrained embedding, or one derived from their lower-case form.
    """

    def __init__(
        self,
        base_tokenizer: PreTrainedTokenizerBase,
        texts: Texts | None = None,
        extra_special_tokens: dict[str, int] | None = None,
        characters: str = "",
    ) -> None:
        extra_special_tokens = extra_special_tokens or {}
        eos_token_id = base_tokenizer.eos_token_id
        special_tokens = {
            PAD_TOKEN: base_tokenizer.pad_token_id,
            EOS_TOKEN: base_tokenizer.sep_token_id if eos_token_id is None else eos_token_id,
            UNK_TOKEN: base_tokenizer.unk_token_id,
            **extra_special_tokens,
        }
        subwords = read_subword_vocabulary(base_tokenizer, special_tokens, characters)
        self._original_unk_id = base_tokenizer.unk_token_id
        self._related_token_ids = _find_related_token_ids(subwords)
        if texts is not None:
            subwords = _trim_subwords(subwords, texts, [*special_tokens, *self._related_token_ids])
        self.tokenizer = wrap_backend(subwords.create_backend(), extra_special_tokens)
        self.original_ids = [entry.original_id for entry in subwords.entries.values()]
        self._new_ids = {subword: new_id for new_id, subword in enumerate(subwords.entries)}

        pretrained_text = "".join(
            decode_subword(subword)
            for subword, entry in subwords.entries.items()
            if entry.original_id is not None and subword not in special_tokens
        )
        derived_letters = [decode_subword(letter) for letter, token_ids in self._related_token_ids.items() if token_ids]
        derived_capitals = {letter for letter in derived_letters if letter.isupper()}
        self.known_characters = "".join(sorted((set(pretrained_text) - {" "}) | derived_capitals))

    def remap_embeddings(self, embeddings: Tensor) -> Tensor:
        """Reorder `[original_vocab, ...]` to `[new_vocab, ...]`.

        Added rows are sampled around the mean, so that they are distinct as inputs and improbable as outputs.

        The backbone has learned to read and write `<unk>` for the letters that it lacks, as T5 has in `Öffnen`. So each
        added letter gets the `<unk>` row plus an offset toward its related subwords, and `<unk>` gets a sampled row.
        """
        original_ids = list(self.original_ids)
        original_ids[self._new_ids[UNK_TOKEN]] = None
        is_added = torch.tensor([original_id is None for original_id in original_ids])
        rows = embeddings[[original_id or 0 for original_id in original_ids]]
        noise = torch.randn(int(is_added.sum()), *embeddings.shape[1:], generator=torch.Generator().manual_seed(0))
        rows[is_added] = embeddings.mean(0) + 0.5 * embeddings.std(0) * noise
        if self._related_token_ids and self._original_unk_id is not None:
            letter_ids = [self._new_ids[letter] for letter in self._related_token_ids]
            related_means = torch.stack(  # [letters, ...]
                [
                    embeddings[related_ids].mean(0) if related_ids else rows[letter_id]
                    for letter_id, related_ids in zip(letter_ids, self._related_token_ids.values(), strict=True)
                ]
            )
            rows[letter_ids] = embeddings[self._original_unk_id] + related_means - related_means.mean(0)
        return rows


def make_lossless(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, texts: Texts | None = None, characters: str = ""
) -> PreTrainedTokenizerBase:
    """Return the lossless form of a T5's `tokenizer`, and remap the embeddings of `model` in place to match it."""
    if is_byte_level(tokenizer):
        return tokenizer  # an export of this package, which is already lossless
    vocabulary = LosslessVocabulary(tokenizer, texts, characters=characters)
    vocab_size = len(vocabulary.original_ids)
    embeddings = [model.shared, model.encoder.embed_tokens, model.decoder.embed_tokens]
    for weight in {layer.weight for layer in [*embeddings, model.lm_head]}:  # tied weights are remapped once
        weight.data = vocabulary.remap_embeddings(weight.data)
    for embedding in embeddings:
        embedding.num_embeddings = vocab_size
    model.config.vocab_size = model.lm_head.out_features = vocab_size
    for name in ("pad_token_id", "eos_token_id", "decoder_start_token_id"):
        new_id = vocabulary.original_ids.index(getattr(model.config, name))
        setattr(model.config, name, new_id)
        setattr(model.generation_config, name, new_id)
    model.generation_config.suppress_tokens = [vocabulary.tokenizer.unk_token_id]
    model.config.known_characters = vocabulary.known_characters
    return vocabulary.tokenizer


def suppress_unknown_token(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
    """Add `<unk>` to the tokens that the generation config of `model` suppresses, unless it also ends a sequence."""
    if tokenizer.unk_token_id not in (None, tokenizer.eos_token_id):
        generation_config = model.generation_config
        generation_config.suppress_tokens = sorted({*(generation_config.suppress_tokens or ()), tokenizer.unk_token_id})
