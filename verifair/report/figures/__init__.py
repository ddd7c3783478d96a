"""Derives what the tables and charts of a report show from the records of an audit."""
