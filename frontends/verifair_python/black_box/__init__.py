"""Handles `--black-box`, where a function is imported and called instead of being read."""
