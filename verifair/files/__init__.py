"""Reads and writes files: atomic writes, hashes and a cache of what was read, JSON and figures."""
