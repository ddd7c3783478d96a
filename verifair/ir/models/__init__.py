"""Trained models as operators.

The meaning of such an operator is the model's own `predict`, so evaluating a term never rests on a copy of
the model. Beside it stands the structure, which bounds the real output closely enough to reason about.
Its arguments are doubles: a number, NaN where that is missing, or the position of a category.
"""
