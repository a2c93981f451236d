"""Language-independent validation of translations and post-edits."""
