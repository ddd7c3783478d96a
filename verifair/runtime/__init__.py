"""What every run needs: errors and notes, the deadline, progress, and worker processes."""
