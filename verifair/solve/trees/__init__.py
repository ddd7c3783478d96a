"""Branch and bound for conditions that read ensembles of trees."""
