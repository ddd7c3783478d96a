"""Symbolic values: Python's containers, records and library scalars, with terms as their leaves."""
