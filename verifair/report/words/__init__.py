"""Puts numbers, conditions, groups, outcomes and proofs into words, for a reader who is not a programmer."""
