"""The parts of `Scorer`: the scores of each kind of model, and the penalties that need no model."""
