"""Data files and data frames, read as people really save them."""
