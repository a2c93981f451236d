"""File formats: each reads a document as segments and writes results back. `registry.py` maps suffixes to formats."""
