"""Encodings for SMT solvers, and the process in which the solvers run."""
