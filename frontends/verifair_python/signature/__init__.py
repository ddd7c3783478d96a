"""Turns a function's parameters into named inputs with domains, and inputs back into arguments."""
