"""The cheapest change that wins a favorable outcome."""
