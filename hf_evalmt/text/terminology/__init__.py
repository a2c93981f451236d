"""Termbases, fuzzy matching, and the hints that are built from them."""
