"""Checking what verifair has reported, with none of the code that found it."""
