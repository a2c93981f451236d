"""Evaluation-guided translation and copy-based post-editing. Names load on first use, so light commands skip torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .telemetry import disable_telemetry

if TYPE_CHECKING:
    from .data.corpus import load_corpus as load_corpus
    from .data.corpus import mix_corpora as mix_corpora
    from .data.preprocessing import encode_corpus as encode_corpus
    from .errors import InputError as InputError
    from .inference.pipelines import pipeline as pipeline
    from .inference.post_editing.post_editor import PostEditor as PostEditor
    from .inference.scorer import Scorer as Scorer
    from .inference.translator import Translator as Translator
    from .metrics.corpus_scores import score_corpus as score_corpus
    from .metrics.generation import GenerationMetrics as GenerationMetrics
    from .metrics.word_metrics import metric_path as metric_path
    from .models import CopyAPEConfig as CopyAPEConfig
    from .models import CopyAPEForConditionalGeneration as CopyAPEForConditionalGeneration
    from .models import EvalMTConfig as EvalMTConfig
    from .models import EvalMTForConditionalGeneration as EvalMTForConditionalGeneration
    from .reports.review import write_report as write_report
    from .training.arguments import EvalMTTrainingArguments as EvalMTTrainingArguments
    from .training.distillation.model_factory import new_student as new_student
    from .training.post_editing.model_factory import new_post_editor as new_post_editor
    from .training.trainer import EvalMTTrainer as EvalMTTrainer
    from .training.translation.model_factory import new_translator as new_translator

__version__ = "0.9.0"

disable_telemetry()

_MODULE_BY_NAME = {
    "CopyAPEConfig": "models",
    "CopyAPEForConditionalGeneration": "models",
    "EvalMTConfig": "models",
    "EvalMTForConditionalGeneration": "models",
    "EvalMTTrainer": "training.trainer",
    "EvalMTTrainingArguments": "training.arguments",
    "GenerationMetrics": "metrics.generation",
    "InputError": "errors",
    "Scorer": "inference.scorer",
    "metric_path": "metrics.word_metrics",
    "pipeline": "inference.pipelines",
    "score_corpus": "metrics.corpus_scores",
    "write_report": "reports.review",
    "PostEditor": "inference.post_editing.post_editor",
    "Translator": "inference.translator",
    "encode_corpus": "data.preprocessing",
    "load_corpus": "data.corpus",
    "mix_corpora": "data.corpus",
    "new_post_editor": "training.post_editing.model_factory",
    "new_student": "training.distillation.model_factory",
    "new_translator": "training.translation.model_factory",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)
