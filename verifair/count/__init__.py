"""The probability of one event. `probability.Counter` is the entry point."""
