"""Adapts outside libraries."""
