"""Spares deep recursion the system calls that CPython makes for its stack of frames.

CPython keeps frames in chunks of 16 kB. It maps a chunk when a call does not fit in the last one, and unmaps
it when that call returns. A symbolic run is many chunks deep and crosses their ends all the time, which costs
it a fifth of its time. A frame that is too large for a usual chunk gets one of the next power of two, and the
frames above it use the rest.
"""

from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

_SLOTS = 2**16  # half a megabyte, which is never touched, and which leaves about as much for other frames


def call_in_one_chunk(work: Callable[[], _Result]) -> _Result:
    """Return what the work returns, with room for a few thousand of its frames set aside at once."""
    return work()


call_in_one_chunk.__code__ = call_in_one_chunk.__code__.replace(co_stacksize=_SLOTS)
