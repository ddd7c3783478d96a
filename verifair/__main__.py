"""`python -m verifair`."""

from verifair.cli import main

main()
