"""Reading and writing files: atomic writes, hashes of what was read, JSON and pictures."""
