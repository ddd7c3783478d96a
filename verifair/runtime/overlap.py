"""Repairs what other libraries leave behind when calls in several threads overlap.

scikit-learn and pandas change the warning filters and the size of BLAS's thread pool for a moment, and then
put back what they found. Where two threads do so at once, the last leaves the first one's change in place.
So the first call to start saves both, and if any other call ran beside it, the last to end restores them.
"""

import sys
import threading
import warnings
from typing import Any

_LIBRARIES = ("sklearn", "pandas")


class _RunningCalls:
    """A context manager that every call of verifair's API enters, to learn whether calls overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._have_overlapped = False
        self._filters: Any = None
        self._entries: list[Any] = []
        self._thread_pools: Any = None

    def __enter__(self) -> None:
        with self._lock:
            self._have_overlapped = self._running > 0
            if not self._running:
                self._save()
            self._running += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._running -= 1
            if not self._running and self._have_overlapped and not sys.modules.keys().isdisjoint(_LIBRARIES):
                self._restore()

    def _save(self) -> None:
        self._filters, self._entries, self._thread_pools = warnings.filters, list(warnings.filters), None
        # Looking for the pools takes milliseconds, which a program with one thread is spared.
        if "sklearn" in sys.modules and threading.active_count() > 1:
            from threadpoolctl import ThreadpoolController

            self._thread_pools = ThreadpoolController().select(user_api="blas").limit(limits=None)

    def _restore(self) -> None:
        self._filters[:] = self._entries
        warnings.filters = self._filters
        if self._thread_pools is not None:
            self._thread_pools.restore_original_limits()


running_calls = _RunningCalls()
