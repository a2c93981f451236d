"""Temporary overrides of attributes and of library state."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils.logging import set_tqdm_hook


@contextmanager
def override_attributes(target: object, **values: object) -> Iterator[None]:
    """Set attributes of `target` inside the context. An attribute that did not exist is None afterwards."""
    previous_values = {name: getattr(target, name, None) for name in values}
    try:
        for name, value in values.items():
            setattr(target, name, value)
        yield
    finally:
        for name, value in previous_values.items():
            setattr(target, name, value)


@contextmanager
def disable_transformers_progress_bars() -> Iterator[None]:
    """Disable the progress bar that Transformers draws for every save, even if standard error is not a terminal."""
    previous_hook = set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **(kwargs | {"disable": True})))
    try:
        yield
    finally:
        set_tqdm_hook(previous_hook)
