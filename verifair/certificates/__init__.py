"""Checkers for stored proofs. They share no code with the analyses that found the proofs."""
