"""Writes the evidence of an audit (`audit`), and checks it (`verify`).

The modules here are what both need to know of the file: its format, its inputs and paths, and its
certificates.
"""
