"""What analyses return, as text and as JSON."""
