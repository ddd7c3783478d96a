"""`poisoning simulate`: the paper's poisoning algorithm, run on a model and its data."""
