"""The code that a translation may read, and what the statements that were skipped could have changed."""
