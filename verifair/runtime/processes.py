"""Runs work in another process, which is the one way to stop any code at any time.

A regular expression, a fit or a solver can keep the interpreter's lock for hours, so no other thread gets to
run. A process can always be killed, and if the system kills it for lack of memory, its owner can still report
that.

Each worker leads a process group, which also holds the solvers and whatever a model starts. Beside it runs a
guard, which waits for its pipe to close and then kills the group. The system closes that pipe however the
owner ends, even by SIGKILL.
"""

import atexit
import contextlib
import functools
import gc
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any, NoReturn, Self, TypeVar

from verifair.runtime.call_stack import call_in_one_chunk
from verifair.runtime.deadline import Deadline, Exhausted, hard_limit, overrun
from verifair.runtime.errors import VerifairError, as_reported, out_of_memory
from verifair.runtime.progress import Progress, quiet

_Result = TypeVar("_Result")

_COLLECTION_THRESHOLD = 200_000  # imports and terms make many objects, and almost no garbage
_EXIT_SECONDS = 2.0  # for an idle worker to run its exit handlers
_TERMINATION_SECONDS = 1.0  # between SIGTERM and SIGKILL, for a worker that is replacing files
_LONGEST_WAIT = 3600.0  # locks refuse a timeout that is infinite

# The guard is a separate script with almost no imports, so that it starts in a few milliseconds.
_GUARD = f"""
import os, sys, time
worker, SIGTERM, SIGKILL = int(sys.argv[1]), 15, 9
os.read(0, 1)
try:
    if os.name == "nt":
        os.kill(worker, SIGTERM)
    else:
        os.killpg(worker, SIGTERM)
        for _ in range(20):
            time.sleep({_TERMINATION_SECONDS} / 20)
            os.killpg(worker, 0)
        os.killpg(worker, SIGKILL)
except OSError:
    pass
"""
_SERVER = (
    "import sys; sys.path[:] = sys.argv[1:]; import verifair.runtime.processes as this; this.serve_on_stdio()"
)
_is_dismissed = threading.Event()  # set in a worker whose owner has no more work for it


class Worker:
    """A process that calls functions for its owner. It starts on first use, and again after it was killed."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._process: _Process | None = None
        self._starting = threading.Lock()  # so that `close` misses no process that another thread starts
        self._is_closed = self._is_busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def fork(self, prepare: Callable[[], None] | None = None) -> None:
        """Start now, as a copy of this process, which saves importing everything again.

        Only a program's `main` may do so, before there are threads. The copy ends by raising `SystemExit`.
        It first calls `prepare`, while its owner goes on.
        """
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        identifier = os.fork()
        if identifier == 0:
            os.close(requests)
            os.close(replies)
            os.setsid()
            _serve(their_requests, their_replies, prepare)
        os.close(their_requests)
        os.close(their_replies)
        wait = functools.partial(_wait_for_copy, identifier)
        self._process = _Process(identifier, os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), wait)

    def call(
        self, work: Callable[[Progress], _Result], timeout: float = math.inf, progress: Progress = quiet
    ) -> _Result:
        """Return what the work returns in the worker, or raise what it raises. Both go through pickle.

        Raises `Exhausted` if it overruns the timeout, and `VerifairError` if its process is lost.
        """
        with self._starting:
            if self._is_closed:
                raise VerifairError("worker-failed", "the worker was closed")
            process = self._process = self._process or self._spawn()
            self._is_busy = True
        limit = Deadline(hard_limit(timeout))
        try:
            process.send((sys.path, pickle.dumps(work)))
            kind, content = process.receive(limit)
            while kind == "stage":
                progress(content)
                kind, content = process.receive(limit)
            if kind == "late":
                raise Exhausted(overrun(timeout))
            if kind == "ended":
                raise lost_process_error("a worker", content)
        except BaseException:
            self._process = None  # a late answer must never be taken for the answer to the next call
            process.kill()
            raise
        finally:
            self._is_busy = False
        if kind == "raised":
            raise pickle.loads(content)
        result: _Result = pickle.loads(content)
        return result

    def close(self) -> None:
        """End the worker permanently, with every process that it started. Any thread may call this."""
        with self._starting:
            process, self._process, self._is_closed = self._process, None, True
        if process is None:
            return
        try:
            if not self._is_busy:
                process.dismiss()
        finally:
            process.kill()

    def _spawn(self) -> "_Process":
        child = subprocess.Popen(
            [sys.executable, "-c", _SERVER, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,
        )
        assert child.stdin is not None and child.stdout is not None
        return _Process(child.pid, child.stdin, child.stdout, child.wait)


def lost_process_error(who: str, status: int) -> VerifairError:
    """Return the error for a process that ended with this exit status before it answered."""
    if ran_out_of_memory(status):
        return out_of_memory(f"{who} {_describe_exit(status)}")
    hint = "native code in a model or a library may have crashed, or the target may have ended the process"
    return VerifairError("worker-failed", f"{who} was lost: it {_describe_exit(status)}", hint)


def ran_out_of_memory(status: int) -> bool:
    """Tell from the exit status of a process that gave no answer whether memory was the cause.

    When memory runs out, the system sends SIGKILL. Under `ulimit -v` an allocation fails instead, on which
    native libraries abort, crash or exit.
    """
    if sys.platform == "win32":
        return False
    import resource

    is_limited = any(
        resource.getrlimit(kind)[0] != resource.RLIM_INFINITY
        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    )
    return status == -signal.SIGKILL or (is_limited and status not in (0, -signal.SIGTERM))


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def _wait_for_copy(identifier: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(identifier, 0)[1])
    except ChildProcessError:  # SIGCHLD is ignored, so the system keeps no status
        return 0


class _Process:
    """The owner's handle on one running worker. Two threads put its replies and its exit on one queue."""

    def __init__(
        self, identifier: int, requests: IO[bytes], replies: IO[bytes], wait: Callable[[], int]
    ) -> None:
        self._identifier, self._requests = identifier, requests
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._has_ended = threading.Event()
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, str(identifier)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=(replies,), daemon=True).start()
        threading.Thread(target=self._watch, args=(wait,), daemon=True).start()

    def _read(self, replies: IO[bytes]) -> None:
        with replies, contextlib.suppress(EOFError, pickle.UnpicklingError):  # it may die in mid-message
            while True:
                self._messages.put(pickle.load(replies))

    def _watch(self, wait: Callable[[], int]) -> None:
        self._messages.put(("ended", wait()))
        self._has_ended.set()

    def send(self, request: object) -> None:
        with contextlib.suppress(OSError):  # if it has ended, `receive` says how
            pickle.dump(request, self._requests)
            self._requests.flush()

    def receive(self, limit: Deadline) -> tuple[str, Any]:
        """Return the kind and content of the next message. The kind is "late" if the limit passes first."""
        while seconds := limit.remaining():
            with contextlib.suppress(queue.Empty):
                return self._messages.get(timeout=min(seconds, _LONGEST_WAIT))
        return "late", None

    def dismiss(self) -> None:
        """Let an idle worker end by itself, so that the exit handlers of its libraries run."""
        with contextlib.suppress(OSError):
            self._requests.close()
        self._has_ended.wait(_EXIT_SECONDS)

    def kill(self) -> None:
        if not self._has_ended.is_set():
            self._signal(signal.SIGTERM)
            self._has_ended.wait(_TERMINATION_SECONDS)
        if sys.platform != "win32":
            self._signal(signal.SIGKILL)
        self._has_ended.wait(_TERMINATION_SECONDS)
        with contextlib.suppress(OSError):
            self._requests.close()
        self._guard.kill()
        self._guard.wait()
        assert self._guard.stdin is not None
        self._guard.stdin.close()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):  # nothing is left of it
            if sys.platform == "win32":
                os.kill(self._identifier, number)
            else:
                os.killpg(self._identifier, number)


def serve_on_stdio() -> NoReturn:
    """Run as a worker whose owner is at the other end of standard input and output."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _serve(requests, replies)


def _serve(request_pipe: int, reply_pipe: int, prepare: Callable[[], None] | None = None) -> NoReturn:
    # Nothing that a target or a native library prints can mix with a reply, or with the command's result.
    os.dup2(2 if sys.stderr else os.open(os.devnull, os.O_WRONLY), 1)
    sys.stdout = sys.stderr
    gc.set_threshold(_COLLECTION_THRESHOLD)
    requests, replies = os.fdopen(request_pipe, "rb"), os.fdopen(reply_pipe, "wb")

    def reply(kind: str, content: object) -> None:
        replies.write(pickle.dumps((kind, content)))
        replies.flush()

    atexit.register(_skip_teardown)  # before any library's handler, so that it runs after them all
    if prepare:
        with contextlib.suppress(Exception):  # the work will fail in the same way, and report it
            prepare()
    with contextlib.suppress(EOFError, BrokenPipeError):  # the owner has no more work, or is gone
        while True:
            sys.path[:], work = pickle.load(requests)
            reply(*_run_pickled(work, functools.partial(reply, "stage")))
    _is_dismissed.set()
    sys.exit(0)


def _skip_teardown() -> None:
    """End a dismissed worker without freeing its modules and terms one by one, for which its owner waits."""
    if _is_dismissed.is_set():
        with contextlib.suppress(OSError, ValueError, AttributeError):  # the stream may be closed or absent
            sys.stderr.flush()
        os._exit(0)


def _run_pickled(work: bytes, progress: Progress) -> tuple[str, bytes]:
    try:
        return "returned", pickle.dumps(call_in_one_chunk(functools.partial(pickle.loads(work), progress)))
    except Exhausted as stop:
        return "raised", pickle.dumps(stop)
    except Exception as error:
        return "raised", pickle.dumps(as_reported(error))
