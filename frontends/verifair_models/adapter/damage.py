"""Helps adapters to find damage in a model before native code meets it.

The libraries follow the indexes in a model unchecked, so one wrong number can end the whole process, or make
it loop forever. Each adapter checks what its library takes on trust.
"""

import contextlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from verifair.ir.terms.arrays import Ints
from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import VerifairError, first_line


class Damaged(Exception):
    """A model is malformed. The message says how, and follows "is damaged:"."""


def require(holds: object, problem: str) -> None:
    """Raise `Damaged` with the problem unless the condition holds."""
    if not holds:
        raise Damaged(problem)


def are_indexes(values: ArrayLike, size: int) -> bool:
    """Return whether each value is a position in an array of that size."""
    array = np.asarray(values)
    return not array.size or bool(array.dtype.kind in "iu" and array.min() >= 0 and array.max() < size)


def check_tree(left: Ints, right: Ints, feature: Ints, width: int) -> None:
    """Check arrays over the nodes of a tree that reads `width` features. A leaf's left child is -1.

    If no node is the root's parent and none has two parents, every walk from the root ends at a leaf.
    """
    require(len(left) == len(right) == len(feature) > 0, "the arrays of a tree differ in length")
    inner = left != -1
    children = np.concatenate([left[inner], right[inner]])
    require(are_indexes(children, len(left)), "a tree points to a node that it does not have")
    require(children.all() and len(np.unique(children)) == len(children), "the nodes of a tree form a loop")
    require(are_indexes(feature[inner], width), "a tree splits on a column that the model does not have")


@contextlib.contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn whatever a check runs into, such as a missing field, into the error `bad-model`."""
    try:
        yield
    except (VerifairError, Exhausted, MemoryError):
        raise
    except Exception as error:
        what = str(error) if isinstance(error, Damaged) else first_line(error)
        hint = "copy or save the model again"
        raise VerifairError("bad-model", f"{name} is damaged: {what}", hint) from None
