"""Text processing before and after a model: splitting, masking and validation. No file access and no torch."""
