"""Reads a model: from a file to an estimator, and from an estimator to a `Model`."""
