"""A function that is only called: `--black-box`."""
