"""Lossless byte-level subword tokenizers.

Subwords are byte sequences, so any text can be encoded and nothing is normalized. `<` is always a token of its own, so
no text encodes to a special token. `tokenizer.json` describes all of this and needs no code from this package.
"""

from collections.abc import Collection, Iterable

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

PAD_TOKEN = "<pad>"
EOS_TOKEN = "</s>"
UNK_TOKEN = "<unk>"
BOS_TOKEN = "<s>"  # only for backbones that expect a token before the source
DECODER_START_TOKEN = "<start>"  # only for backbones that expect a token before the target
SPACE_SPLIT_PATTERN = r"<| ?[^ <]+| "
CHARACTER_CLASS_SPLIT_PATTERN = r"<| ?[\p{L}\p{M}]+| ?\p{N}+| ?[^\s\p{L}\p{M}\p{N}<]+|\s"


def create_byte_level_backend(model: models.Model, split_pattern: str) -> Tokenizer:
    """Return a tokenizer that applies `model` to the bytes of each match of `split_pattern`."""
    backend = Tokenizer(model)
    backend.normalizer = normalizers.Prepend(" ")
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(split_pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Replace(Regex(r"\A "), "")])
    return backend


def wrap_backend(backend: Tokenizer, extra_special_tokens: Collection[str] = ()) -> PreTrainedTokenizerFast:
    """Return a Transformers tokenizer with the templates `a </s>` and `a </s> b </s>`.

    A pair starts with `BOS_TOKEN` if that is one of `extra_special_tokens`.
    """
    pair_prefix = [BOS_TOKEN] if BOS_TOKEN in extra_special_tokens else []
    backend.post_processor = processors.TemplateProcessing(
        single=f"$A {EOS_TOKEN}",
        pair=[*pair_prefix, "$A", EOS_TOKEN, "$B", EOS_TOKEN],
        special_tokens=[(token, backend.token_to_id(token)) for token in (EOS_TOKEN, *extra_special_tokens)],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token=PAD_TOKEN,
        eos_token=EOS_TOKEN,
        unk_token=UNK_TOKEN,
        extra_special_tokens=list(extra_special_tokens),
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
    )


def train_tokenizer(texts: Iterable[str] | Iterable[list[str]], vocab_size: int) -> PreTrainedTokenizerFast:
    """Train a joint BPE tokenizer with M2M100's special ids: `pad_token_id` is 1 and `eos_token_id` is 2."""
    backend = create_byte_level_backend(models.BPE(), CHARACTER_CLASS_SPLIT_PATTERN)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=2,
        special_tokens=[UNK_TOKEN, PAD_TOKEN, EOS_TOKEN],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    return wrap_backend(backend)
