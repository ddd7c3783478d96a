"""Lowers trees and layers over a pipeline's features to scorers over the model's own columns."""
