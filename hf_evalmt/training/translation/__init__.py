"""Training code that only a translator needs."""
