"""Validates a model's translations, and retries with fallback strategies until the markup is intact.

Translation is written as coroutines: generators that yield the texts to translate, receive an n-best list for each,
and return their result. The caller can therefore batch the requests of many segments, including their retries.
"""

import re
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from ...languages import Languages
from ..edits import Edit, apply_edits, find_phrase
from ..masking.masked_sentence import MaskedSentence, contains_words, have_same_sentinels, is_uppercase
from ..masking.policy import MaskingPolicy
from ..masking.spans import SpanType, overwrite_spans
from ..segment_metadata import SegmentMetadata
from ..sentence_splitting import MAX_ICU_DEPTH, Sentence, flatten_sentences, join_sentences, split_sentences
from ..words import LETTER_PATTERN, CharSpan, expand_to_word_boundaries
from .checks import UNKNOWN_OUTPUT_CHARACTER, find_content_violations, find_sentence_violations, format_length_violation
from .meaning.number_repair import repair_numbers

TOO_LONG = "was not translated: a sentence is longer than the model can read"
NO_USABLE_HYPOTHESIS = "was not translated: the model gave nothing usable"
UNKNOWN_INPUT_CHARACTERS = "is mostly in characters that the model cannot read, which were copied"
UNFINISHED = "was cut, because the model did not finish"
TRANSLATED_BY_FRAGMENT = "was translated in pieces between its codes, so check its word order"
ICU_TOO_DEEP = f"was not translated inside ICU messages that are nested more than {MAX_ICU_DEPTH} levels deep"
MIN_RETRY_BEAMS = 4

_BREAKING_WHITESPACE_PATTERN = re.compile(r"[^\S\u00a0\u202f]+")  # no-break spaces are orthography, so they stay
_COUNT_PLACEHOLDER_PATTERN = re.compile(r"(?i)#|%[-+0-9$]*l*[diu]|\W+(?:n|\w*count|num(?:ber)?\w*|total)\W+[sd]?")
_NO_BREAK_SPACE_PATTERN = re.compile(r"(?<!\w)(\w++|[^\w\s])([\u00a0\u202f])(?=(\w+|\S))")  # with its neighbors
_LOWERCASE_SENTINEL_PATTERN = re.compile(r"x(?=\d{2})")
_FRAGMENT_PATTERN = re.compile(r"[^\W_](?:[^\n]*\S)?")


class DecodedHypothesis(NamedTuple):
    """One output of the model. `is_finished` is False if decoding stopped at the length limit."""

    text: str
    is_finished: bool


class ValidatedTranslation(NamedTuple):
    """A translation with its markup restored, and the checks that it fails."""

    text: str
    violations: list[str]
    is_usable: bool = True  # if False, `text` is a copy of the source

    @property
    def severity(self) -> tuple[bool, int]:
        """A sort key; lower is better. An unknown character does not count: the next hypothesis would just omit it."""
        return not self.is_usable, sum(violation != UNKNOWN_OUTPUT_CHARACTER for violation in self.violations)

    @property
    def is_valid(self) -> bool:
        return self.severity == (False, 0)


class _TranslationOptions(NamedTuple):
    """The arguments of `translate_segment` that every strategy needs."""

    languages: Languages
    policy: MaskingPolicy
    rank: int


type NBestList = Iterable[DecodedHypothesis]  # best first; empty if the input is too long
type TranslationCoroutine[Result] = Generator[list[str], list[NBestList], Result]


def gather_coroutines[Result](
    coroutines: Iterable[TranslationCoroutine[Result]],
) -> TranslationCoroutine[list[Result]]:
    """Advance all `coroutines` in lockstep, with one combined request for each step, and return their results."""
    running = dict(enumerate(coroutines))
    results: dict[int, Result] = {}
    requests: dict[int, list[str]] = {}
    responses: Iterator[NBestList] = iter(())
    while True:
        for index, coroutine in list(running.items()):
            try:
                if index in requests:
                    requests[index] = coroutine.send([next(responses) for _ in requests[index]])
                else:
                    requests[index] = next(coroutine)
            except StopIteration as stop:
                results[index] = stop.value
                del running[index]
        if not running:
            return [results[index] for index in range(len(results))]
        responses = iter((yield [text for index in running for text in requests[index]]))


def _find_search_spans(
    sentence: MaskedSentence, projected_spans: list[CharSpan], hypothesis_length: int
) -> list[CharSpan]:
    """Return the spans of a hypothesis that are available to the next tag pair, given those of the previous pairs.

    A pair must lie inside its parent pair, and outside the pairs that precede it.
    """
    pair = sentence.tag_pairs[len(projected_spans)]
    start = 0
    end = hypothesis_length
    preceding_spans = []
    for other_pair, span in zip(sentence.tag_pairs, projected_spans, strict=False):
        if other_pair.end > pair.start:  # an ancestor; the last one is the parent
            start, end = span
        else:
            preceding_spans.append(span)
    search_spans = []
    for preceding_start, preceding_end in sorted(preceding_spans):
        if start <= preceding_start < end:
            search_spans.append((start, preceding_start))
            start = preceding_end
    return [*search_spans, (start, end)]


def _project_tags(sentence: MaskedSentence, hypothesis: str, phrase_variants: list[list[str]]) -> str | None:
    """Unmask `hypothesis`, and insert each tag pair around the words that match its phrase. None if one has no match.

    `phrase_variants` has a list for each pair: the source phrase, followed by its translations.
    """
    projected_spans: list[CharSpan] = []
    insertions = []  # (offset, sort key, tag); at equal offsets, the key keeps the pairs nested
    for index, (pair, variants) in enumerate(zip(sentence.tag_pairs, phrase_variants, strict=True)):
        search_spans = _find_search_spans(sentence, projected_spans, len(hypothesis))
        span = find_phrase(hypothesis, variants, search_spans, pair.start / len(sentence.masked_text))
        if span is None:
            return None
        start, end = span
        if hypothesis[start:end] == variants[0]:  # copied unchanged, so tags inside a word stay there: H<sub>2</sub>O
            phrase_start, phrase_end = expand_to_word_boundaries(sentence.masked_text, pair.start, pair.end)
            start += max(0, pair.start - phrase_start)
            end -= max(0, phrase_end - pair.end)
        projected_spans.append((start, end))
        insertions += [(start, index + 1, pair.opening_tag), (end, -index, pair.closing_tag)]
    parts = []
    cursor = 0
    for offset, _, tag in sorted(insertions):
        parts += [sentence.unmask_text(hypothesis[cursor:offset]), tag]
        cursor = offset
    return "".join([*parts, sentence.unmask_text(hypothesis[cursor:])])


def _normalize_hypothesis(sentence: MaskedSentence, text: str) -> str:
    """Return the masked hypothesis `text` with its whitespace repaired."""
    text = _BREAKING_WHITESPACE_PATTERN.sub(" ", text).strip()
    # A model treats a sentinel token as a name, so it translates `X10 files` as `X10-Dateien` even for a count.
    for sentinel, value in sentence.masked_values.items():
        if f"{sentinel} " in sentence.masked_text and _COUNT_PLACEHOLDER_PATTERN.fullmatch(value.text):
            text = text.replace(f"{sentinel}-", f"{sentinel} ")
    return text


def _restore_no_break_spaces(source: str, translation: str) -> str:
    """Return `translation` with the no-break spaces of `source`, which may not be in the model's vocabulary.

    Each replaces the space between its two neighbors or, if one was translated, the space next to the other.
    """
    for left, space, right in _NO_BREAK_SPACE_PATTERN.findall(source):
        if translation.count(space) >= source.count(space):
            continue
        before = rf"(?<!\w){re.escape(left)}"
        after = rf"(?={re.escape(right)}(?!\w))"
        for pattern in (f"{before} {after}", f"{before} ", f" {after}"):
            if match := re.search(pattern, translation):
                translation = translation[: match.end() - 1] + space + translation[match.end() :]
                break
    return translation


def _copy_source(sentence: MaskedSentence, violation: str = NO_USABLE_HYPOTHESIS) -> ValidatedTranslation:
    """Return the result for a sentence that cannot be translated."""
    return ValidatedTranslation(sentence.original_text, [violation], is_usable=False)


def _validate_hypothesis(
    sentence: MaskedSentence, hypothesis: DecodedHypothesis, phrase_variants: list[list[str]], languages: Languages
) -> ValidatedTranslation:
    """Restore the markup in `hypothesis`, and run all checks."""
    source = sentence.text_without_accelerator
    masked_text = _normalize_hypothesis(sentence, hypothesis.text)
    if not contains_words(masked_text) or not have_same_sentinels(masked_text, sentence.masked_text):
        return _copy_source(sentence)
    if sentence.adds_percent_sign(masked_text):
        return _copy_source(sentence)
    content = _project_tags(sentence, masked_text, phrase_variants)
    if content is None:
        return _copy_source(sentence)
    unmasked_text = source[: sentence.content_start] + content + source[sentence.content_end :]
    unmasked_text = _restore_no_break_spaces(source, repair_numbers(source, unmasked_text, languages))
    text = sentence.restore_markup(unmasked_text)
    if text is None:
        return _copy_source(sentence)
    violations = [] if hypothesis.is_finished else [UNFINISHED]
    violations += find_content_violations(sentence.masked_text, masked_text)
    violations += find_sentence_violations(source, unmasked_text, languages)
    if "\ufffd" in masked_text:
        violations.append(UNKNOWN_OUTPUT_CHARACTER)
    return ValidatedTranslation(text, violations)


def _strip_added_period(fragment: str, translation: str) -> str:
    """Remove the final period that a model adds to the translation of a `fragment` that has none."""
    if fragment.endswith("."):
        return translation
    return translation.rstrip(". ") or translation


def _convert_to_sentence_case(masked_text: str) -> str:
    """Return `masked_text` with only its first letter and its sentinel tokens in uppercase."""
    return _LOWERCASE_SENTINEL_PATTERN.sub("X", masked_text.capitalize())


def _request_translations(masked_texts: list[str], in_uppercase: bool) -> TranslationCoroutine[list[NBestList]]:
    """Return the n-best list of each text. A model copies or garbles capitals, so it reads those in sentence case."""
    if not in_uppercase:
        return (yield masked_texts)
    nbest_lists = yield list(map(_convert_to_sentence_case, masked_texts))
    return [[DecodedHypothesis(text.upper(), is_finished) for text, is_finished in nbest] for nbest in nbest_lists]


def _translate_with_nbest(
    sentence: MaskedSentence, options: _TranslationOptions
) -> TranslationCoroutine[ValidatedTranslation]:
    """Return the valid hypothesis at index `rank` among the valid ones, or else the least severe result."""
    masked_text = sentence.masked_text
    rank = options.rank
    # The phrase inside each tag pair is also translated alone, to locate it in a hypothesis.
    phrases = [
        masked_text[slice(*expand_to_word_boundaries(masked_text, pair.start, pair.end))] for pair in sentence.tag_pairs
    ]
    translatable_phrases = [phrase for phrase in phrases if contains_words(phrase)]
    hypotheses, *phrase_nbest_lists = yield from _request_translations(
        [masked_text, *translatable_phrases], is_uppercase(masked_text)
    )
    nbest_by_phrase = dict(zip(translatable_phrases, phrase_nbest_lists, strict=True))
    phrase_variants = [
        [phrase, *(_strip_added_period(phrase, hypothesis.text) for hypothesis in nbest_by_phrase.get(phrase, ()))]
        for phrase in phrases
    ]
    results = []
    for hypothesis in hypotheses:
        results.append(_validate_hypothesis(sentence, hypothesis, phrase_variants, options.languages))
        if sum(result.is_valid for result in results) > rank:
            return results[-1]
    if 0 < rank < len(results) and results[rank].is_usable:
        return results[rank]
    return min(results, key=lambda result: result.severity, default=_copy_source(sentence, TOO_LONG))


def _translate_by_fragment(
    sentence: MaskedSentence, options: _TranslationOptions
) -> TranslationCoroutine[ValidatedTranslation]:
    """Keep all markup in position, and translate each fragment of text between the markup separately."""
    source = sentence.text_without_accelerator
    spans = [span for span in sentence.spans if span.span_type is not SpanType.LETTER]
    fragments = [
        fragment
        for fragment in _FRAGMENT_PATTERN.finditer(overwrite_spans(source, spans, "\n"))
        if LETTER_PATTERN.search(fragment[0])
    ]
    results = yield from gather_coroutines(
        _translate_with_nbest(MaskedSentence(fragment[0], sentence.policy), options._replace(rank=0))
        for fragment in fragments
    )
    edits = [
        Edit(*fragment.span(), _strip_added_period(fragment[0], result.text))
        for fragment, result in zip(fragments, results, strict=True)
    ]
    text = sentence.restore_markup(apply_edits(source, edits))
    if text is None or not any(result.is_usable for result in results):
        return _copy_source(sentence)
    violations = [violation for result in results for violation in result.violations]
    return ValidatedTranslation(text, [TRANSLATED_BY_FRAGMENT, *violations])


def _is_mostly_unknown(sentence: MaskedSentence) -> bool:
    """Return whether words with out-of-vocabulary characters make up more than half of `sentence`."""
    text = sentence.original_text
    unknown_length = sum(
        end - start
        for start, end, span_type in sentence.spans
        if span_type is SpanType.VERBATIM
        and sentence.policy.find_unknown_characters(sentence.text_without_accelerator[start:end])
    )
    return len(text) > 1 and 2 * unknown_length > len(text) and bool(LETTER_PATTERN.search(text))


def _translate_sentence(
    text: str, options: _TranslationOptions, can_split: bool
) -> TranslationCoroutine[ValidatedTranslation]:
    """Try each strategy until a result is valid, and return the least severe result."""
    language = options.languages[0]
    sentence = MaskedSentence(text, options.policy, mask_syntax=True, language=language)
    input_violations = [UNKNOWN_INPUT_CHARACTERS] if _is_mostly_unknown(sentence) else []
    if not sentence.has_words:
        return ValidatedTranslation(text, input_violations)
    results = [(yield from _translate_with_nbest(sentence, options))]
    if not results[-1].is_valid:  # repeat the request, since the caller decodes retries with a wider beam
        results.append((yield from _translate_with_nbest(sentence, options)))
    if not results[-1].is_valid and can_split:
        clauses = split_sentences(text, None, split_clauses=True)
        if len(clauses) > 1:
            for clause in clauses:
                clause.icu_messages.clear()  # the caller already translates their branches
            results.append((yield from _translate_and_join(text, clauses, options, can_split=False)))
    if not results[-1].is_valid:
        fully_masked = MaskedSentence(
            text, options.policy, mask_tags_and_numbers=True, mask_syntax=True, language=language
        )
        if fully_masked.masked_text != sentence.masked_text and fully_masked.has_words:
            results.append((yield from _translate_with_nbest(fully_masked, options)))
    if sentence.spans and not any(result.is_usable for result in results):
        results.append((yield from _translate_by_fragment(sentence, options)))
    best_result = min(results, key=lambda result: result.severity)
    return best_result._replace(violations=best_result.violations + input_violations)


def _translate_and_join(
    text: str, sentences: list[Sentence], options: _TranslationOptions, can_split: bool
) -> TranslationCoroutine[ValidatedTranslation]:
    """Translate the `sentences` of `text` concurrently, and join the results."""
    all_sentences = list(flatten_sentences(sentences))
    results = yield from gather_coroutines(
        _translate_sentence(sentence.text, options, can_split) for sentence in all_sentences
    )
    translations = {sentence.start: result.text for sentence, result in zip(all_sentences, results, strict=True)}
    violations = list(dict.fromkeys(violation for result in results for violation in result.violations))
    if any(sentence.exceeds_icu_depth for sentence in all_sentences):
        violations.append(ICU_TOO_DEEP)
    is_usable = all(result.is_usable for result in results)
    return ValidatedTranslation(join_sentences(text, sentences, translations), violations, is_usable)


def translate_segment(
    text: str, languages: Languages, policy: MaskingPolicy, rank: int = 0, metadata: SegmentMetadata | None = None
) -> TranslationCoroutine[ValidatedTranslation]:
    """Return a coroutine whose result has the layout, markup and glossary terms of `text`, for any model output.

    A sentence that fails a check is retried with the other hypotheses, then clause by clause, then with sentinel tokens
    for its numbers and tags, and finally fragment by fragment between its markup.

    Args:
        text: The source segment.
        languages: The source and target language tags, for sentence splitting and for the meaning checks.
        policy: Selects the glossary terms and out-of-vocabulary words to mask.
        rank: The number of valid hypotheses to skip for each sentence, to get an alternative translation.
        metadata: If the result exceeds its `max_length`, the first alternative that fits and is no worse replaces it.
    """
    sentences = split_sentences(text, languages[0])
    options = _TranslationOptions(languages, policy, rank)
    result = yield from _translate_and_join(text, sentences, options, can_split=True)
    if metadata is None or not metadata.exceeds_max_length(result.text):
        return result
    alternatives = yield from gather_coroutines(
        _translate_and_join(text, sentences, options._replace(rank=next_rank), can_split=True)
        for next_rank in range(rank, rank + MIN_RETRY_BEAMS)
    )
    for alternative in alternatives:
        is_translated = alternative.text != text and alternative.severity <= result.severity
        if is_translated and not metadata.exceeds_max_length(alternative.text):
            return alternative
    return result._replace(violations=[*result.violations, format_length_violation(metadata)])
