"""Turns a target into a `Program`, and finds the guesses that a proof about it would rest on.

`entry` and `target` find the function. `translate` chooses a reading of how it is called, and `attempt` runs
the interpreter on that reading. The other modules look for reasons why a proof about the result would not
answer the user's question, or read a population.
"""
