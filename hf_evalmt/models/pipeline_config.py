"""Declares a checkpoint's standalone pipeline in its `config.json`."""

from typing import TYPE_CHECKING, Any

from transformers import PreTrainedConfig

if TYPE_CHECKING:  # Transformers copies each sibling that a saved file names in an import statement
    from .standalone_pipelines import StandalonePostEditingPipeline, StandaloneTranslationPipeline  # noqa: F401

_PIPELINE_BY_MODEL_TYPE = {
    "copy_ape": ("post-editing", "StandalonePostEditingPipeline"),
    "evalmt": ("translation", "StandaloneTranslationPipeline"),
}


class StandalonePipelineConfig(PreTrainedConfig):
    """The base class of both configs.

    `transformers.pipeline` prefers a config's `custom_pipelines` to a registered task. hf_evalmt sets
    `has_registered_pipeline` when it registers its own pipelines, which check their output and run no checkpoint code.
    """

    has_registered_pipeline = False

    def _describe_pipeline(self) -> dict[str, Any]:
        task, class_name = _PIPELINE_BY_MODEL_TYPE[self.model_type]
        return {task: {"impl": f"standalone_pipelines.{class_name}", "pt": ["AutoModelForSeq2SeqLM"], "type": "text"}}

    @property
    def custom_pipelines(self) -> dict[str, Any]:
        return {} if self.has_registered_pipeline else self._describe_pipeline()

    def __post_init__(self, **kwargs: Any) -> None:
        kwargs.pop("custom_pipelines", None)
        super().__post_init__(**kwargs)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"custom_pipelines": self._describe_pipeline()}
