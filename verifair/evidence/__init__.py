"""Runs audits, and verifies stored evidence and certificates."""
