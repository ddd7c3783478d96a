"""Checks that the formats of all libraries share."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import VerifairError, first_line


class Damaged(Exception):
    """The message says what is wrong with the model."""


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Damaged(problem)


def are_indexes(values: Any, size: int) -> bool:
    """Return whether each value is a position in an array of that size."""
    values = np.asarray(values)
    return not values.size or bool(values.dtype.kind in "iu" and values.min() >= 0 and values.max() < size)


def check_tree(left: Any, right: Any, feature: Any, width: int) -> None:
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
