"""What the results of all analyses share: verdicts, estimates, and their text and JSON."""
