"""Checks of negation, quantities, omissions and language, and the language data that they need."""
