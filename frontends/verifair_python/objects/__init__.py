"""Symbolic objects and the heap, with the interfaces through which library models work on them."""
