"""One file for each name that `evaluate.load` can be given; see `metric_path`."""
