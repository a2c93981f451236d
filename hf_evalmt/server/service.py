"""Routes texts to models by language pair, through a bounded queue. It uses HTTP status codes, but no web framework."""

import logging
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InputError
from ..formats.html_fragment import HtmlFragment
from ..inference.batching import ProgressCallback
from ..inference.post_editing.result import PostEdit
from ..languages import Languages, normalize_language
from .dynamic_batching import DynamicBatcher

if TYPE_CHECKING:
    from ..inference.post_editing.post_editor import PostEditor
    from ..inference.translator import Translator

logger = logging.getLogger(__name__)

CHARACTERS_PER_QUEUE_SLOT = 200  # a text occupies one slot, and one more for each this many characters


class RequestError(Exception):
    """An error that is returned to the client with the HTTP `status`."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class TranslationResponse(NamedTuple):
    """A translation, after post-editing if there is a post-editor, the warnings of both steps, and its alternatives."""

    text: str
    warnings: list[str]
    alternatives: list[str]


class _TranslationInput(NamedTuple):
    text: str
    alternative_count: int


def _index_by_languages[Model: ("Translator", "PostEditor")](
    models: Sequence[Model], model_type: str
) -> dict[Languages, Model]:
    """Map each pair of normalized languages to its model. Raise `InputError` if two models have the same pair."""
    models_by_languages: dict[Languages, Model] = {}
    for model in models:
        source, target = map(normalize_language, model.languages)
        if (source, target) in models_by_languages:
            raise InputError(
                f"two {model_type}s have the same languages ({_format_languages((source, target))}); "
                "serve one for each pair"
            )
        models_by_languages[source, target] = model
    return models_by_languages


def _format_languages(languages: Languages) -> str:
    return f"{languages[0] or 'any'} to {languages[1] or 'any'}"


def _matches_language(requested: str | None, model_language: str | None) -> bool:
    """Return whether a model can serve `requested`. An unspecified language matches any, and an invalid code none."""
    return requested in (None, "auto") or model_language in (None, normalize_language(requested))


def _select_languages(
    available: Collection[Languages], source: str | None, target: str | None, model_type: str
) -> Languages:
    """Return the only pair in `available` that matches `source` and `target`, or raise `RequestError`."""
    matches = [pair for pair in available if _matches_language(source, pair[0]) and _matches_language(target, pair[1])]
    if len(matches) != 1:
        cause = "specify the source and the target language" if matches else f"no {model_type} for these languages"
        available_pairs = ", ".join(map(_format_languages, available)) or "none"
        raise RequestError(HTTPStatus.BAD_REQUEST, f"{cause}; this server has: {available_pairs}")
    return matches[0]


def _post_edit_batch(
    post_editor: "PostEditor", pairs: list[tuple[str, str]], progress_callback: ProgressCallback, worker_count: int
) -> list[PostEdit]:
    return list(post_editor.stream(pairs, progress_callback, worker_count=worker_count))


def _translate_batch(
    translator: "Translator",
    post_editor: "PostEditor | None",
    inputs: list[_TranslationInput],
    progress_callback: ProgressCallback,
    worker_count: int,
) -> list[TranslationResponse]:
    """Translate `inputs`, and post-edit each translation and alternative."""
    responses: dict[_TranslationInput, TranslationResponse] = {}
    # Alternatives can widen the beam, which must not change the results of other requests.
    for alternative_count in {count for _, count in inputs}:
        texts = [text for text, count in inputs if count == alternative_count]
        translations = translator.stream(
            texts, progress_callback, num_return_sequences=alternative_count + 1, worker_count=worker_count
        )
        for text, translation in zip(texts, translations, strict=True):
            response = TranslationResponse(translation.text, translation.warnings, translation.alternatives)
            responses[_TranslationInput(text, alternative_count)] = response
    if post_editor is not None:
        pairs = [
            (key.text, mt) for key, response in responses.items() for mt in (response.text, *response.alternatives)
        ]
        post_edits = iter(_post_edit_batch(post_editor, pairs, progress_callback, worker_count))
        for key, response in responses.items():
            best, *alternatives = islice(post_edits, 1 + len(response.alternatives))
            alternative_texts = [alternative.text for alternative in alternatives]
            responses[key] = TranslationResponse(best.text, response.warnings + best.warnings, alternative_texts)
    return [responses[key] for key in inputs]


def _render_fragment(fragment: HtmlFragment, results: Sequence[TranslationResponse]) -> TranslationResponse:
    """Combine the `results` of the segments of `fragment`. Each alternative uses the same rank in every segment."""
    return TranslationResponse(
        fragment.render(result.text for result in results),
        [warning for result in results for warning in result.warnings],
        [fragment.render(texts) for texts in zip(*(result.alternatives for result in results), strict=True)],
    )


class InferenceService:
    """Serves `translators` and `post_editors`. A translation is post-edited if a post-editor has its languages.

    Args:
        translators: At most one for each language pair.
        post_editors: At most one for each language pair.
        max_queue: The number of queue slots for texts that are accepted and have no result yet.
    """

    def __init__(
        self, translators: Sequence["Translator"], post_editors: Sequence["PostEditor"], max_queue: int
    ) -> None:
        self.max_queue = max_queue
        self.queue_size = 0
        worker_counts = [translator.engine.worker_count for translator in translators]
        worker_counts += [post_editor.engine.worker_count for post_editor in post_editors]
        worker_count = min(worker_counts)
        executor = ThreadPoolExecutor(worker_count)  # shared, since one model alone can use every core
        post_editors_by_languages = _index_by_languages(post_editors, "post-editor")
        self.post_editing_batchers = {
            languages: DynamicBatcher(partial(_post_edit_batch, post_editor), executor, worker_count)
            for languages, post_editor in post_editors_by_languages.items()
        }
        self.translation_batchers: dict[Languages, DynamicBatcher[_TranslationInput, TranslationResponse]] = {}
        for languages, translator in _index_by_languages(translators, "translator").items():
            if not all(languages):
                raise InputError("a translator does not name its languages; pass --source_lang and --target_lang")
            candidate_keys = [languages]
            if len(translators) == 1:  # only then is a post-editor with unspecified languages unambiguous
                candidate_keys += [(None, languages[1]), (languages[0], None), (None, None)]
            matches = (post_editors_by_languages[key] for key in candidate_keys if key in post_editors_by_languages)
            post_editor = next(matches, None)
            process_batch = partial(_translate_batch, translator, post_editor)
            self.translation_batchers[languages] = DynamicBatcher(process_batch, executor, worker_count)
            logger.info(f"Translating {_format_languages(languages)}{', with post-editing' if post_editor else ''}")

    @contextmanager
    def _reserve_queue_slots(self, texts: Sequence[str]) -> Iterator[int]:
        """Hold queue slots for `texts` and yield their number. An unexpected exception becomes status 500."""
        slot_count = sum(1 + len(text) // CHARACTERS_PER_QUEUE_SLOT for text in texts)
        if slot_count > self.max_queue:
            message = f"the request needs {slot_count:,} queue slots, but --max_queue is {self.max_queue:,}; split it"
            raise RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        if self.queue_size + slot_count > self.max_queue:
            raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, "the queue is full; retry later")
        self.queue_size += slot_count
        try:
            yield slot_count
        except RequestError:
            raise
        except Exception as error:
            logger.error(f"A request failed with {type(error).__name__}")  # its message might contain the user's text
            raise RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, "the model failed on this request") from None
        finally:
            self.queue_size -= slot_count

    def select_translation_languages(self, source: str, target: str) -> Languages:
        """Return the language pair of the translator for a request, or raise `RequestError`."""
        return _select_languages(self.translation_batchers, source, target, "translator")

    async def translate_texts(
        self, texts: Sequence[str], languages: Languages, alternative_count: int = 0
    ) -> list[TranslationResponse]:
        """Translate plain `texts`, with `alternative_count` alternatives each."""
        with self._reserve_queue_slots(texts) as slot_count:
            inputs = [_TranslationInput(text, alternative_count) for text in texts]
            return await self.translation_batchers[languages].submit_request(inputs, slot_count)

    async def translate_html(
        self, html_texts: Sequence[str], languages: Languages, alternative_count: int = 0
    ) -> list[TranslationResponse]:
        """Translate the text of each HTML fragment, and copy its markup."""
        with self._reserve_queue_slots(html_texts) as slot_count:
            try:
                fragments = [HtmlFragment(html_text) for html_text in html_texts]
            except InputError as error:
                raise RequestError(HTTPStatus.BAD_REQUEST, f"q: {error}") from None
            inputs = [
                _TranslationInput(text, alternative_count) for fragment in fragments for text in fragment.segments
            ]
            results = iter(await self.translation_batchers[languages].submit_request(inputs, slot_count))
            return [_render_fragment(fragment, list(islice(results, len(fragment.segments)))) for fragment in fragments]

    async def post_edit_pairs(
        self, pairs: Sequence[tuple[str, str]], source_language: str | None, target_language: str | None
    ) -> list[PostEdit]:
        """Post-edit (source, mt) `pairs`. The longer text of a pair determines its queue slots."""
        languages = _select_languages(self.post_editing_batchers, source_language, target_language, "post-editor")
        with self._reserve_queue_slots([max(pair, key=len) for pair in pairs]) as slot_count:
            return await self.post_editing_batchers[languages].submit_request(pairs, slot_count)
