"""Carries out `audit`: runs its parts, certifies its proofs, and writes its two files."""
