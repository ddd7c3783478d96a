"""Parity and spread, as the probabilities of events."""
