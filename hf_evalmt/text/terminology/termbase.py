"""A termbase: finds its terms in a source, and counts their translations in a target, in any inflection."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple
from unicodedata import combining, normalize

from Stemmer import Stemmer

from ...languages import Languages, get_base_language
from ..words import WORD_PATTERN, CharSpan
from .grammar import MIN_COMPOUND_PART_LENGTH, Grammar, load_grammar

_COMPOUNDING_LANGUAGES = {"af", "da", "de", "et", "fi", "hu", "is", "nb", "nl", "nn", "no", "sv"}
_STEMMER_LANGUAGE_ALIASES = {"nb": "no", "nn": "no"}
_MAX_SUFFIX_LENGTH = 3
_MIN_UNVERIFIED_COMPOUND_LENGTH = 8  # a shorter word is a compound only if its other part is a known noun
_MIN_SUBSTRING_TERM_LENGTH = 4  # a shorter term must match by its stem, not as a substring
_HYPHENS = {"-", "‐", "‑"}

type _TermKey = tuple[str, ...]  # the words of a source term, lowercased unless they are all uppercase


class _Token(NamedTuple):
    text: str
    lowercase: str
    stem: str
    start: int
    end: int


class _StemmingTokenizer:
    """Splits a text into words, and stems them if Snowball supports the language."""

    def __init__(self, language: str | None) -> None:
        language = get_base_language(language) or ""
        self.language = _STEMMER_LANGUAGE_ALIASES.get(language, language)
        try:
            Stemmer(self.language)
        except KeyError:
            self.has_stemmer = False
        else:
            self.has_stemmer = True

    def tokenize_text(self, text: str) -> list[_Token]:
        """Return the tokens of `text`. A hyphen counts as a space."""
        words = [word for word in WORD_PATTERN.finditer(text) if word[0] not in _HYPHENS]
        lowercase_words = [word[0].lower() for word in words]
        stems = lowercase_words
        if self.has_stemmer:  # a Stemmer is not thread-safe, so each call creates one, without a cache
            stems = Stemmer(self.language, 0).stemWords(lowercase_words)
        return [
            _Token(word[0], lowercase, stem, *word.span())
            for word, lowercase, stem in zip(words, lowercase_words, stems, strict=True)
        ]


def _is_source_form(word: _Token, term_word: _Token, tokenizer: _StemmingTokenizer) -> bool:
    """Return whether `word` is an inflection of `term_word`. Strict, since a false match would force a wrong term."""
    if term_word.text.isupper() and len(term_word.text) > 1:  # the acronym `IT` does not match `it`
        return word.text.removesuffix("s") == term_word.text
    if not tokenizer.has_stemmer:
        return word.lowercase in (term_word.lowercase, f"{term_word.lowercase}s")
    prefix_length = len(commonprefix([word.lowercase, term_word.lowercase]))
    return (
        word.stem == term_word.stem
        and len(term_word.lowercase) - prefix_length <= 1
        and len(word.lowercase) - prefix_length <= _MAX_SUFFIX_LENGTH
    )


def _remove_diacritics(word: str) -> str:
    return "".join(character for character in normalize("NFD", word) if not combining(character))


def _is_inflected_form(word: _Token, term_word: _Token) -> bool:
    """Return whether `word`, which has the stem of `term_word`, only adds an ending to it."""
    if term_word.text.isupper() and len(term_word.text) > 1:
        return word.text.removesuffix("s") == term_word.text
    if word.lowercase == term_word.lowercase:
        return True
    prefix = _remove_diacritics(term_word.lowercase).rstrip("aeiouy")
    return _remove_diacritics(word.lowercase).startswith(prefix)


class TermEntry(NamedTuple):
    """A source term and one of its translations.

    Attributes:
        source: May be empty for a forbidden `target`.
        target: The translation.
        is_forbidden: Whether `target` must not be used.
        gender: The grammatical gender of `target`: "masculine", "feminine", "neuter", or None if it is unknown.
    """

    source: str
    target: str
    is_forbidden: bool = False
    gender: str | None = None


class Term(NamedTuple):
    """A termbase entry that occurs in a source text."""

    source: str  # the text of its first occurrence
    targets: tuple[str, ...]  # all are accepted, and the first is used as the hint
    spans: tuple[CharSpan, ...]  # its occurrences in the source
    forbidden_targets: tuple[str, ...] = ()
    is_inflected: bool = False  # whether `source` has an ending that the entry lacks
    cognates: tuple[str, ...] = ()  # other source words that contain a target, as `portal` contains `port`


class ForbiddenOccurrence(NamedTuple):
    """A forbidden term in a translation, and the source term that it translates, if that is known."""

    text: str
    span: CharSpan
    term: Term | None


class _PhraseIndex[Value]:
    """Finds the phrases that may start at a token, in a time that does not depend on the number of phrases."""

    def __init__(self) -> None:
        self._phrases: dict[tuple[str, ...], list[tuple[list[_Token], Value]]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)  # by first stem

    @staticmethod
    def _get_key(words: list[_Token]) -> tuple[str, ...]:
        return tuple(word.stem.rstrip("s") for word in words)  # a stemmer keeps the plural `s` of a loanword

    def add_phrase(self, words: list[_Token], value: Value) -> None:
        key = self._get_key(words)
        self._phrases[key].append((words, value))
        self._lengths[key[0]].add(len(words))

    def find_phrases(self, words: list[_Token], index: int) -> Iterator[tuple[list[tuple[_Token, _Token]], Value]]:
        """Yield each phrase with the stems of `words` from `index` on: its (word, phrase word) pairs, and its value."""
        for length in self._lengths.get(words[index].stem.rstrip("s"), ()):
            window = words[index : index + length]
            if len(window) == length:
                for phrase_words, value in self._phrases.get(self._get_key(window), ()):
                    yield list(zip(window, phrase_words, strict=True)), value


class Termbase:
    """Matches terms as entire words, regardless of case and inflection, and prefers the longest term.

    Args:
        entries: A `TermEntry` or a (source term, target term) pair each. A source term may have several entries.
        languages: The source and target languages, which select the stemmers and the grammar tables.
    """

    def __init__(
        self, entries: Iterable[TermEntry | tuple[str, str]] = (), languages: Languages = (None, None)
    ) -> None:
        self.languages = languages
        self.genders: dict[str, str] = {}  # by target term
        self._source_tokenizer, self._target_tokenizer = map(_StemmingTokenizer, languages)
        # For each source term, whether each of its targets is forbidden.
        self._targets: dict[_TermKey, dict[str, bool]] = {}
        self._source_index = _PhraseIndex[_TermKey]()
        allowed_targets: dict[str, None] = {}
        forbidden_targets: dict[str, None] = {}
        for entry in entries:
            source, target, is_forbidden, gender = TermEntry(*entry)
            target = " ".join(target.split())
            if not self._target_tokenizer.tokenize_text(target):
                continue
            (forbidden_targets if is_forbidden else allowed_targets)[target] = None
            if gender:
                self.genders[target] = gender
            if words := self._source_tokenizer.tokenize_text(source):
                key = tuple(word.text if word.text.isupper() else word.lowercase for word in words)
                if key not in self._targets:
                    self._source_index.add_phrase(words, key)
                targets = self._targets.setdefault(key, {})
                targets[target] = is_forbidden and targets.get(target, True)
        self._has_forbidden_targets = bool(forbidden_targets)
        self._target_index = _PhraseIndex[str]()
        self._allowed_targets = allowed_targets.keys()
        for target in allowed_targets | forbidden_targets if forbidden_targets else ():
            self._target_index.add_phrase(self._target_tokenizer.tokenize_text(target), target)

    def __bool__(self) -> bool:
        return bool(self._targets) or self._has_forbidden_targets

    @property
    def target_grammar(self) -> Grammar:
        """The grammar of the target language."""
        return load_grammar(self.languages[1])

    def _match_term(self, words: list[_Token], index: int) -> _TermKey | None:
        """Return the term with the most words that starts at `words[index]`. Exact spelling breaks a tie."""
        candidates = [
            (len(key), sum(word.text == term_word.text for word, term_word in pairs), -sum(map(len, key)), key)
            for pairs, key in self._source_index.find_phrases(words, index)
            if all(_is_source_form(word, term_word, self._source_tokenizer) for word, term_word in pairs)
        ]
        return max(candidates)[-1] if candidates else None

    def _is_noun_entry_used_as_verb(self, key: _TermKey, words: list[_Token], index: int) -> bool:
        grammar = load_grammar(self.languages[0])
        previous_word = words[index - 1].lowercase if index else ""
        opens_clause = not previous_word.isalnum() or previous_word in grammar.get_words("clause_openers")
        has_object = any(
            word.lowercase in grammar.get_words("object_openers") for word in words[index + len(key) :][:1]
        )
        is_verb = (opens_clause and has_object) or previous_word in grammar.get_words("modals")
        return is_verb and all(self.is_noun_term(target) for target in self._targets[key])

    def is_noun_term(self, target_term: str) -> bool:
        """Return whether the spelling of `target_term` shows that it is a noun."""
        return self.target_grammar.is_noun(target_term.split()[-1])

    def find_terms(self, source: str) -> list[Term]:
        """Return the terms in `source`, in order of first occurrence. An entry for a noun does not apply to a verb."""
        if not self._targets:
            return []
        words = self._source_tokenizer.tokenize_text(source)
        spans_by_key: dict[_TermKey, list[CharSpan]] = defaultdict(list)
        other_words = set()
        index = 0
        while index < len(words):
            key = self._match_term(words, index)
            if key and not self._is_noun_entry_used_as_verb(key, words, index):
                spans_by_key[key].append((words[index].start, words[index + len(key) - 1].end))
                index += len(key)
            else:
                other_words.add(words[index].lowercase)
                index += 1
        terms = []
        for key, spans in spans_by_key.items():
            text = source[slice(*spans[0])]
            targets = tuple(target for target, is_forbidden in self._targets[key].items() if not is_forbidden)
            forbidden_targets = tuple(target for target in self._targets[key] if target not in targets)
            is_inflected = not text.lower().endswith(key[-1].lower())
            all_words = other_words.union(word.lower() for other in spans_by_key if other != key for word in other)
            spellings = [target.lower() for target in self._targets[key]]
            cognates = [word for word in all_words if any(part in word and part != word for part in spellings)]
            if targets:
                terms.append(
                    Term(text, targets, tuple(spans), forbidden_targets, is_inflected, tuple(sorted(cognates)))
                )
        return terms

    def _is_compound_with(self, word: str, part: str) -> bool:
        """Return whether `word` is a compound that starts or ends with `part`."""
        if self._target_tokenizer.language not in _COMPOUNDING_LANGUAGES or part not in word:
            return False
        prefix, _, suffix = word.rpartition(part)
        other_part = prefix or suffix
        if len(other_part) < MIN_COMPOUND_PART_LENGTH or (prefix and len(suffix) >= MIN_COMPOUND_PART_LENGTH):
            return False
        grammar = self.target_grammar
        if len(part) + len(other_part) < _MIN_UNVERIFIED_COMPOUND_LENGTH:
            return grammar.find_noun(other_part) is not None
        endings = {"", "s", *grammar.get_words("all_adjective_endings")}
        derivations = grammar.get_words("derivational_suffixes")
        return bool(prefix) or not any(suffix.removesuffix(ending) in derivations for ending in endings)

    def _is_target_form(self, word: _Token, term_word: _Token, cognates: Sequence[str]) -> bool:
        """Return whether `word` is an inflection of `term_word`, or a compound that starts or ends with it."""
        term = term_word.lowercase
        if word.lowercase == term:
            return True
        if any(cognate in word.lowercase and len(cognate) > len(term) + 1 for cognate in cognates):
            return False
        if word.stem == term_word.stem:
            return True
        if len(term) < _MIN_SUBSTRING_TERM_LENGTH or not term.isalpha():
            return False
        if not self._target_tokenizer.has_stemmer:
            return word.lowercase.startswith(term[:-1]) and len(word.lowercase) - len(term) <= _MAX_SUFFIX_LENGTH
        if self._is_compound_with(word.lowercase, term):
            return True
        noun = self.target_grammar.find_noun(term)
        plural = noun.plural if noun else None
        return plural is not None and (word.lowercase == plural or self._is_compound_with(word.lowercase, plural))

    def _find_target_spans(
        self, targets: Iterable[str], words: list[_Token], cognates: Sequence[str]
    ) -> dict[CharSpan, str]:
        spans = {}
        for target in targets:
            term_words = self._target_tokenizer.tokenize_text(target)
            for index in range(len(words) - len(term_words) + 1):
                window = words[index : index + len(term_words)]
                if all(self._is_target_form(*pair, cognates) for pair in zip(window, term_words, strict=True)):
                    spans[window[0].start, window[-1].end] = target
        return spans

    def find_target_spans(self, term: Term, translation: str) -> dict[CharSpan, str]:
        """Return the span of each form of one of `term.targets` in `translation`, with that target."""
        return self._find_target_spans(term.targets, self._target_tokenizer.tokenize_text(translation), term.cognates)

    def is_form_of_target(self, text: str, target: str) -> bool:
        """Return whether `text` is `target` or an inflection of it, and not a compound."""
        words, term_words = map(self._target_tokenizer.tokenize_text, (text, target))
        return [word.stem for word in words] == [word.stem for word in term_words]

    def count_term_occurrences(self, terms: Sequence[Term], translation: str) -> list[int]:
        """Return how often `translation` contains a target of each term, capped at the term's count in the source."""
        if not terms:
            return []
        words = self._target_tokenizer.tokenize_text(translation)
        forbidden_spans = {occurrence.span for occurrence in self.find_forbidden_terms(terms, translation)}
        counts = []
        for term in terms:
            spans = self._find_target_spans(term.targets, words, term.cognates).keys() - forbidden_spans
            counts.append(min(len(term.spans), len({start for start, _ in spans})))
        return counts

    def find_forbidden_terms(self, terms: Sequence[Term], translation: str) -> list[ForbiddenOccurrence]:
        """Return the forbidden terms in `translation`, whose source has `terms`.

        A word that another entry allows is forbidden only for its own source term, as is a compound.
        """
        if not self._has_forbidden_targets:
            return []
        words = self._target_tokenizer.tokenize_text(translation)
        required_targets = {target for term in terms for target in term.targets}
        term_by_target = {target: term for term in terms for target in term.forbidden_targets}
        matches = [
            ((pairs[0][0].start, pairs[-1][0].end), target)
            for index in range(len(words))
            for pairs, target in self._target_index.find_phrases(words, index)
            if all(_is_inflected_form(*pair) for pair in pairs)
        ]
        matches += [
            ((word.start, word.end), target)
            for target, term in term_by_target.items()
            for word in words
            if self._is_compound_with(word.lowercase, target.lower())
            and not any(cognate in word.lowercase for cognate in term.cognates)
            and not any(len(other) > len(target) and other.lower() in word.lowercase for other in required_targets)
        ]
        matches.sort(key=lambda match: (match[0][0], -match[0][1], -len(match[1]), match[1] not in required_targets))
        occurrences = []
        covered_offset = 0
        for (start, end), target in matches:  # the longest match decides
            if end > covered_offset:
                covered_offset = end
                is_allowed = target in required_targets or (
                    target in self._allowed_targets and target not in term_by_target
                )
                if not is_allowed:
                    occurrences.append(ForbiddenOccurrence(target, (start, end), term_by_target.get(target)))
        return occurrences
