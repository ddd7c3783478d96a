"""Finds an input that meets a condition, or shows that there is none."""
