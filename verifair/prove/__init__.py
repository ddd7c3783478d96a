"""Noninterference: whether the secret can change the outcome."""
