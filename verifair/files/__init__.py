"""Reads and writes files: atomic writes, hashes of what was read, JSON and figures."""
