"""The translator and the post-editor. Importing this package registers them with the Auto classes.

Saved checkpoints carry copies of these files, so they import only torch, transformers and, as
`from .sibling import name`, each other. Checkpoints store the names of the `configuration_*` and `modeling_*` files,
of their four classes, and of every attribute that holds a submodule or a parameter: never rename those.
"""

from transformers import AutoConfig, AutoModelForSeq2SeqLM

from .configuration_copy_ape import CopyAPEConfig
from .configuration_evalmt import EvalMTConfig
from .modeling_copy_ape import CopyAPEForConditionalGeneration
from .modeling_evalmt import EvalMTForConditionalGeneration

__all__ = ["CopyAPEConfig", "CopyAPEForConditionalGeneration", "EvalMTConfig", "EvalMTForConditionalGeneration"]

for _config_class, _model_class in (
    (EvalMTConfig, EvalMTForConditionalGeneration),
    (CopyAPEConfig, CopyAPEForConditionalGeneration),
):
    AutoConfig.register(_config_class.model_type, _config_class, exist_ok=True)
    AutoModelForSeq2SeqLM.register(_config_class, _model_class, exist_ok=True)
    _config_class.register_for_auto_class()
    _model_class.register_for_auto_class("AutoModelForSeq2SeqLM")
