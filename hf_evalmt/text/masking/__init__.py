"""Replaces markup and placeholders with sentinel tokens, and restores them."""
