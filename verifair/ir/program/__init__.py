"""A translated program, with its inputs, their domains and its population."""
