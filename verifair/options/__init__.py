"""The options of each analysis, as typed values."""
