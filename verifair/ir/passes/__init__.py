"""Evaluators and rewrites that walk a whole term."""
