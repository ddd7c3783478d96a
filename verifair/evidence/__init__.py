"""Audits, and checking stored evidence and certificates."""
