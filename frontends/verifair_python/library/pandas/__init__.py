"""Models of pandas rows, columns and functions."""
