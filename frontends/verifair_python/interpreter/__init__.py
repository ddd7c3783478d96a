"""Runs Python syntax on symbolic values. Each kind of construct has its own module."""
