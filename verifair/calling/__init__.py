"""Describes how a target's owner calls it, checks every guess about that, and runs the target that way."""
