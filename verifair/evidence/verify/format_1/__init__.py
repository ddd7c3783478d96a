"""Checks evidence of format 1, which the first release wrote."""
