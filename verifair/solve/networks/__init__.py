"""Methods for conditions that read linear models and neural networks."""
