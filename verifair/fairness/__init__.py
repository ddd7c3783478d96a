"""Measures group fairness: selection rates, parity, error rates and the spread.

The spread is the share of people whose outcome the secret alone changes. `measure` is the entry point. Over a
population, `events` builds the events and `count` bounds their probabilities. Over the rows of the data,
`observed` counts them. Both get their metrics from `metrics`.
"""
