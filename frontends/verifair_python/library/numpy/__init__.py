"""Models of NumPy's scalars, small arrays and elementwise functions."""
