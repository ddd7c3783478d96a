"""Turns a function's parameters into named inputs with domains, and inputs back into arguments.

A proof covers only the calls that the domains describe, so a domain that is too narrow gives a false proof.
`reader` finds the shape of each parameter, from its annotation or else from its uses (`inference`).
`declaring` gives each input a domain, and `preconditions` narrows it. Whatever was guessed on the way has a
second reading, which must be proved too: another container (`forms`), or more values (`widening`). The user
can settle a guess with `--domain` (`words`).
"""
