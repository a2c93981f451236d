"""Creates the `SentenceScorer` for a model of any kind. torch is imported only if the model runs on it."""

from functools import partial
from typing import TYPE_CHECKING

from ...atomic_io import FilePath
from ...engines.model_resolution import is_post_editor, resolve_model
from ...engines.post_editing.factory import create_post_editing_engine
from ...engines.translation.factory import create_translation_engine
from ...errors import InputError
from ...languages import Languages
from .post_editor_scores import PostEditorScorer
from .sentence_scores import SentenceScorer
from .translator_scores import TranslatorScorer

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


def _create_missing_evaluator_error(model_name: str) -> InputError:
    return InputError(f"{model_name}: has no evaluation module, so it cannot score with use_evaluator")


def wrap_loaded_model(
    model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase", model_name: str, use_evaluator: bool
) -> SentenceScorer:
    """Return a scorer that runs `model` on torch."""
    from ...engines.post_editing.torch_engine import TorchEngine
    from ...engines.translation.generate_engine import GenerateEngine
    from ...engines.translation.teacher_forcing import score_pairs_with_evaluator
    from ...models import CopyAPEConfig

    if use_evaluator and getattr(model, "evaluator", None) is None:
        raise _create_missing_evaluator_error(model_name)
    if isinstance(model.config, CopyAPEConfig):
        return PostEditorScorer(TorchEngine(model, tokenizer))
    score_with_evaluator = partial(score_pairs_with_evaluator, model, tokenizer) if use_evaluator else None
    return TranslatorScorer(GenerateEngine(model, tokenizer), score_with_evaluator)


def load_sentence_scorer(
    name: FilePath,
    *,
    use_evaluator: bool,
    batch_size: int | None,
    device: str | None,
    fp32: bool,
    languages: Languages,
    revision: str | None,
) -> SentenceScorer:
    """Return a scorer on the fastest engine that works. The arguments are those of `Scorer`."""
    directory = resolve_model(name, post_editor=None, revision=revision)
    if is_post_editor(directory):
        if use_evaluator:
            raise _create_missing_evaluator_error(str(name))
        return PostEditorScorer(create_post_editing_engine(directory, device, fp32, batch_size))
    if not use_evaluator:
        return TranslatorScorer(create_translation_engine(directory, device, fp32, batch_size, languages))
    from ...engines.model_loading import load_model

    return wrap_loaded_model(*load_model(directory, device, languages), str(name), use_evaluator)
