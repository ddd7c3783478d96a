"""Helpers that look only at source text and its syntax tree."""
