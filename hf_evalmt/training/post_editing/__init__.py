"""Training code that only a post-editor needs."""
