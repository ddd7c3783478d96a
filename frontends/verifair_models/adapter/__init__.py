"""Defines what an adapter for a model library implements, and the helpers that adapters share."""
