"""Stops a library call that overruns its timeout, as far as that can be done inside the caller's process.

The analyses check their deadline often, but a target, a model or a reader of data does not. Such code is
interrupted as Ctrl-C would interrupt it. A target can catch that and go on to return anything, so once an
interrupt has been sent, no result of the call is used.

In the main thread the interrupt comes from SIGALRM, which also reaches a regular expression and a blocked
read. Elsewhere, or where the program uses SIGALRM itself, it comes from a thread, and takes effect only when
Python code runs. Native code that looks for no signal cannot be stopped by either: see `processes`.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TypeVar

from verifair.runtime.call_stack import call_in_one_chunk
from verifair.runtime.deadline import Exhausted, hard_limit, overrun

_Result = TypeVar("_Result")

_REPEAT_SECONDS = 0.5  # the code may swallow an interrupt, or be at a point where it must not get one
_NEVER = 4e6  # seconds; timers refuse much more
# An interrupt would leave a module half imported, or a change to the process half made.
_UNINTERRUPTIBLE = ("_find_and_load", "__enter__", "__exit__")


class _Overrun(KeyboardInterrupt):
    """The interrupt. As a `KeyboardInterrupt`, it passes `except Exception` and is never an outcome."""


def call_within(timeout: float, work: Callable[[], _Result]) -> _Result:
    """Return what the work returns, or raise `Exhausted` if it had to be interrupted."""
    seconds = hard_limit(timeout)
    if seconds > _NEVER:
        return call_in_one_chunk(work)
    call = _Call()
    try:
        with (_by_signal if _is_alarm_free() else _by_thread)(call, seconds):
            result = call.run(work)
    except (_Overrun, Exception):
        if not call.was_interrupted:
            raise
    if call.was_interrupted:
        raise Exhausted(overrun(timeout))
    return result


class _Call:
    """The state of one call, shared between the thread that runs it and whatever interrupts it."""

    def __init__(self) -> None:
        self.was_interrupted = False
        self.is_over = False
        self._frame: FrameType | None = None

    def run(self, work: Callable[[], _Result]) -> _Result:
        self._frame = sys._getframe()
        try:
            return call_in_one_chunk(work)
        finally:
            self._frame, self.is_over = None, True

    def can_be_interrupted(self, frame: FrameType | None) -> bool:
        """Return whether a thread at this frame is inside the work, and can safely be stopped there."""
        while frame is not None and frame.f_code.co_name not in _UNINTERRUPTIBLE:
            frame = frame.f_back
            if frame is not None and frame is self._frame:
                return True
        return False


def _is_alarm_free() -> bool:
    """Return whether SIGALRM can be used here without disturbing the calling program."""
    return (
        hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) is signal.SIG_DFL
        and signal.getitimer(signal.ITIMER_REAL)[0] == 0
    )


@contextlib.contextmanager
def _by_signal(call: _Call, seconds: float) -> Iterator[None]:
    def interrupt(number: int, frame: FrameType | None) -> None:
        if call.can_be_interrupted(frame):
            call.was_interrupted = True
            raise _Overrun

    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, _REPEAT_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)


@contextlib.contextmanager
def _by_thread(call: _Call, seconds: float) -> Iterator[None]:
    caller, is_over = threading.get_ident(), threading.Event()

    def watch() -> None:
        is_over.wait(seconds)
        while not call.is_over and not is_over.is_set():
            import ctypes

            if call.can_be_interrupted(sys._current_frames().get(caller)):
                call.was_interrupted = True
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(caller), ctypes.py_object(_Overrun))
            is_over.wait(_REPEAT_SECONDS)

    watcher = threading.Thread(target=watch, name="verifair timeout", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()  # an interrupt that is on its way arrives here at the latest, inside `call_within`
