"""Models of Python's built-in functions, and of the methods of its built-in types."""
