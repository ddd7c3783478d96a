"""Python's semantics on symbolic values, shared by the frontends and the condition language."""
