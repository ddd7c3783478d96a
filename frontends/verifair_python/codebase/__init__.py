"""The code that a translation may look at, and what the statements that were skipped could have changed."""
