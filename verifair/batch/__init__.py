"""A project's checks: reading them from `pyproject.toml`, and running them all."""
