"""Reads source files as modules, without running anything that has not been vetted.

`locate` finds the target's file, `sources` decides which other modules are read, and `loader` runs the safe
statements of each.
"""
