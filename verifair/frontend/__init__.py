"""What a frontend implements, and what it is given."""
