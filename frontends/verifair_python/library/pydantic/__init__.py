"""Models of how pydantic builds classes and validates values."""
