"""Warm starts: pretrained weights and tokenizers, adapted to the translator and the post-editor."""
