"""Translation metrics: BLEU, chrF, TER and word-level accuracies."""
