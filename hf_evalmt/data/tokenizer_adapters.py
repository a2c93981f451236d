"""One interface to a tokenizer, with or without Transformers, whose import takes longer than a short job."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

from tokenizers import Encoding, Tokenizer
from tokenizers.decoders import DecodeStream

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# With these options a literal `</s>` is ordinary text, and the tokenizer leaves length checks to the caller.
LITERAL_TEXT_OPTIONS: dict[str, Any] = {"split_special_tokens": True, "verbose": False}
REPLACEMENT_CHARACTER = "\ufffd"  # the decoded form of the unknown token


class TargetEncoding(NamedTuple):
    """The tokens of a target without special tokens, and the character offset at which each ends."""

    token_ids: list[int]
    end_offsets: list[int]


class TokenizerAdapter(Protocol):
    """Converts between text and token ids."""

    unk_token_id: int | None

    def encode(self, texts: list[str]) -> list[list[int]]:
        """Return the token ids of each text, with special tokens."""
        ...

    def encode_targets(self, texts: list[str]) -> list[TargetEncoding]:
        """Tokenize `texts` as targets, for which a tokenizer may have a separate vocabulary."""
        ...

    def decode(self, token_ids: list[int]) -> str:
        """Return the text without special tokens. The unknown token becomes `REPLACEMENT_CHARACTER`."""
        ...


class TransformersTokenizerAdapter:
    """A `TokenizerAdapter` for any Transformers tokenizer."""

    def __init__(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        self.tokenizer = tokenizer
        self.unk_token_id = tokenizer.unk_token_id
        self._skipped_ids = set(tokenizer.all_special_ids) - {self.unk_token_id}

    def encode(self, texts: list[str]) -> list[list[int]]:
        return self.tokenizer(texts, **LITERAL_TEXT_OPTIONS)["input_ids"] if texts else []

    def encode_targets(self, texts: list[str]) -> list[TargetEncoding]:
        if not self.tokenizer.is_fast:
            return list(map(self._encode_target_words, texts))
        targets = self.tokenizer(text_target=texts, add_special_tokens=False, **LITERAL_TEXT_OPTIONS)
        return list(map(_create_target_encoding, targets.encodings))

    def _encode_target_words(self, text: str) -> TargetEncoding:
        """Give every token the end offset of its word, for a SentencePiece tokenizer that tracks no offsets."""
        token_ids: list[int] = []
        end_offsets = []
        for word in re.finditer(r"\S+", text):
            word_ids = self.tokenizer(text_target=word[0], add_special_tokens=False, **LITERAL_TEXT_OPTIONS).input_ids
            token_ids += word_ids
            end_offsets += [word.end()] * len(word_ids)
        return TargetEncoding(token_ids, end_offsets)

    def decode(self, token_ids: list[int]) -> str:
        text = self.tokenizer.decode([token_id for token_id in token_ids if token_id not in self._skipped_ids])
        if self.unk_token_id in token_ids:
            return text.replace(self.tokenizer.unk_token, REPLACEMENT_CHARACTER)
        return text


def _create_target_encoding(encoding: Encoding) -> TargetEncoding:
    return TargetEncoding(encoding.ids, [end for _, end in encoding.offsets])


class BackendTokenizerAdapter:
    """A `TokenizerAdapter` for a `tokenizer.json`, which needs only the `tokenizers` library."""

    def __init__(self, backend: Tokenizer, unk_token_id: int | None) -> None:
        self.backend = backend
        self.unk_token_id = unk_token_id
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True
        added_tokens = backend.get_added_tokens_decoder()
        self._unk_token = added_tokens[unk_token_id].content if unk_token_id in added_tokens else REPLACEMENT_CHARACTER
        self._skipped_ids = {token_id for token_id, token in added_tokens.items() if token.special} - {unk_token_id}

    @classmethod
    def from_file(cls, path: Path, unk_token_id: int | None) -> Self:
        return cls(Tokenizer.from_file(str(path)), unk_token_id)

    @classmethod
    def from_tokenizer(cls, tokenizer: "PreTrainedTokenizerBase") -> Self:
        """Copy the backend of `tokenizer`, so that its later padding and truncation settings have no effect."""
        return cls(Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()), tokenizer.unk_token_id)

    def encode(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.backend.encode_batch_fast(texts)]

    def encode_targets(self, texts: list[str]) -> list[TargetEncoding]:
        return list(map(_create_target_encoding, self.backend.encode_batch(texts, add_special_tokens=False)))

    def encode_pair(self, source: str, mt: str) -> Encoding:
        """Return a post-editor's input, with the character offsets of each token."""
        return self.backend.encode(source, mt)

    def decode(self, token_ids: list[int]) -> str:
        text_ids = [token_id for token_id in token_ids if token_id not in self._skipped_ids]
        text = self.backend.decode(text_ids, skip_special_tokens=False)
        return text.replace(self._unk_token, REPLACEMENT_CHARACTER) if self.unk_token_id in token_ids else text

    def get_token_spans(self, token_ids: list[int]) -> list[tuple[int, int]]:
        """Return each token's span in `decode(token_ids)`. A token with part of a character spans the character."""
        stream = DecodeStream(skip_special_tokens=True)
        spans = []
        offset = 0
        for token_id in token_ids:
            text = REPLACEMENT_CHARACTER if token_id == self.unk_token_id else stream.step(self.backend, token_id)
            if text is None:  # the character is incomplete
                spans.append((offset, offset + 1))
            else:
                spans.append((offset, offset + len(text)))
                offset += len(text)
        return spans


def create_vocabulary_check(adapter: TokenizerAdapter, known_characters: str | None) -> Callable[[str], bool]:
    """Return a predicate for whether a character is in `known_characters` or, without that list, in the tokenizer."""
    if known_characters:
        return frozenset(known_characters).__contains__
    special_token_count = len(adapter.encode([""])[0])

    def is_in_vocabulary(character: str) -> bool:
        [token_ids] = adapter.encode([character])
        # A known character takes at most a word-start token and one subword. More tokens mean byte fallback.
        if adapter.unk_token_id in token_ids or len(token_ids) - special_token_count > 2:
            return False
        # Normalizing `²` to `2` changes the meaning. Normalizing the width of `，` or composing an accent does not.
        if unicodedata.combining(character) or unicodedata.east_asian_width(character) in ("F", "H"):
            return True
        return character.lower() in adapter.decode(token_ids).lower()

    return is_in_vocabulary
