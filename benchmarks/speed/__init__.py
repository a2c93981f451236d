"""Speed benchmarks, as ratios to a peer."""
