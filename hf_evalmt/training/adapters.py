"""Support for PEFT, which is an optional dependency."""

from torch import nn


def has_adapter(model: nn.Module) -> bool:
    """Return whether `model` is wrapped by PEFT or has had an adapter added."""
    return hasattr(model, "peft_config")
