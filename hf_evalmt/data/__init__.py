"""Corpus loading, preprocessing, tokenizers and batching."""
