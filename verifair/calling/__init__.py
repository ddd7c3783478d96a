"""How the owner calls a target: what is known of that, what is guessed, and running it that way."""
