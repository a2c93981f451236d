"""`Translator`, `PostEditor` and `Scorer`, which connect text processing to an inference engine."""
