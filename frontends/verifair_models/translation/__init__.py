"""Turns calls of a model into terms, as a whole `Program` or inside a Python rule."""
