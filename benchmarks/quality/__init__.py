"""Quality benchmarks on real corpora."""
