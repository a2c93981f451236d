"""A stub model for the server's tests."""

import threading
from types import SimpleNamespace

from hf_evalmt.inference.post_editing.result import PostEdit
from hf_evalmt.inference.translator import Translation

LANGUAGES = ("en", "de")


class StubModel:
    """A translator or post-editor that applies `transform` to each text, and raises on the text "bad".

    An alternative ends with its rank, and `expected_ter` is the length of the mt.
    """

    def __init__(self, transform=str.upper, languages=LANGUAGES, worker_count=1):
        self.transform = transform
        self.languages = languages
        self.engine = SimpleNamespace(worker_count=worker_count)
        self.batches = []
        self.worker_counts = []
        self.unblocked = threading.Event()
        self.unblocked.set()

    def stream(self, inputs, progress_callback, *, worker_count, num_return_sequences=1):
        texts = [item if isinstance(item, str) else item[1] for item in inputs]
        self.worker_counts.append(worker_count)
        self.batches.append(texts)
        assert self.unblocked.wait(30)
        if "bad" in texts:
            raise RuntimeError("bad")
        for item, text in zip(inputs, texts, strict=True):
            progress_callback(1)
            output = self.transform(text)
            if isinstance(item, str):
                yield Translation(item, output, [], [f"{output}{rank}" for rank in range(1, num_return_sequences)])
            else:
                yield PostEdit(*item, output, expected_ter=len(text))
