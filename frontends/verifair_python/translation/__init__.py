"""Turns a target into a `Program`, and finds the guesses that a proof about it would rest on."""
