"""Settles the domain of each of a model's columns, and the form in which the model is given it."""
