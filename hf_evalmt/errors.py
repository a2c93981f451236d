"""The exception for invalid user input."""


class InputError(ValueError):
    """A file, setting or model is invalid. The message is one line that names the input and the cause."""
