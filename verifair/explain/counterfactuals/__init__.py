"""Counterfactual explainers that climb a gradient, networks that mislead them, and the audit of that."""
