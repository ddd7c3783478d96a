"""Parses and evaluates what users write in `--domain`, `--require` and conditions such as `--assume`.

The language looks like Python's expressions, but nothing here calls `eval`.
"""
