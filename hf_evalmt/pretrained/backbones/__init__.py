"""The weight mapping of each model family."""
