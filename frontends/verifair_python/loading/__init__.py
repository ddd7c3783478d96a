"""Reads source files as modules, without running anything that has not been vetted."""
