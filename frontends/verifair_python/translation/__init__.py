"""Turns a target into a `Program`, and finds the guesses that a proof about it would rest on.

`entry` and `target` find the function. `translate` chooses one of the `readings` of how it is called,
`inputs` declares its inputs on that reading, and `attempt` runs the interpreter on them. The other modules
look for reasons why a proof about the result would not answer the user's question, or read a population.
"""
