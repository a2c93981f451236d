"""The `train` command's run: configuration, corpora and output directory."""
