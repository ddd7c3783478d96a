"""Runs independent jobs in this process, in others through joblib, or on a Dask cluster."""

import contextlib
import functools
import gc
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from verifair.errors import VerifairError, first_line, require_extra

_Result = TypeVar("_Result")
_Ending = tuple[Any, Exception | None]
_Sender = Callable[[list[bytes]], Iterator[_Ending]]

COLLECTION_THRESHOLD = 200_000  # imports and terms make many objects, and almost no garbage
_PATIENCE = 10  # seconds for a scheduler or a worker to turn up
_ONE_AT_A_TIME = threading.Lock()  # a job sets its process's folder, and a Dask worker may have threads


class Workers:
    def __init__(self, count: int = 1, send: _Sender | None = None) -> None:
        self.count, self.is_here, self._send = count, send is None, send

    def run(self, function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[_Result]:
        """The results, in the order of the jobs."""
        if self._send is None:
            yield from (function(*job) for job in jobs)
            return
        import cloudpickle

        try:
            packed = [cloudpickle.dumps((os.getcwd(), cloudpickle.dumps((function, job)))) for job in jobs]
        except Exception as error:
            message = f"the work cannot be sent to another process: {error}"
            raise VerifairError("worker-failed", message, "leave out --jobs and --scheduler") from None
        for result, failure in _or_lost(self._send(packed)):
            if failure is not None:
                raise failure from None
            yield result


@contextlib.contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is not None:
        distributed = require_extra("distributed", "dask", "--scheduler")
        with contextlib.ExitStack() as stack:
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
                )
                client.wait_for_workers(1, timeout=_PATIENCE)
            except (OSError, ValueError) as error:
                message = f"no Dask scheduler with a worker answers at {scheduler}: {error}"
                raise VerifairError("worker-failed", message, "write it as tcp://HOST:8786") from None
            yield Workers(len(client.nthreads()), functools.partial(_on_cluster, client))
        return
    if jobs == -1:
        import joblib

        jobs = joblib.cpu_count()
    yield Workers(jobs, functools.partial(_in_processes, jobs)) if jobs > 1 else Workers()


def _in_processes(count: int, jobs: list[bytes]) -> Iterator[_Ending]:
    import joblib

    count = max(2, min(count, len(jobs)))  # with 1, joblib would run it here
    yield from joblib.Parallel(count, backend="loky", batch_size=1, return_as="generator")(
        map(joblib.delayed(_carry_out), jobs)
    )


def _on_cluster(client: Any, jobs: list[bytes]) -> Iterator[_Ending]:
    """Not through joblib's back end, which sends scikit-learn's inner loops to the cluster as well."""
    for future in [client.submit(_carry_out, job, pure=False) for job in jobs]:
        while True:
            try:
                ending = future.result(timeout=1)
            except TimeoutError:
                client.wait_for_workers(1, timeout=_PATIENCE)  # with none left, Dask would wait for ever
            else:
                yield ending
                break


def _or_lost(endings: Iterator[_Ending]) -> Iterator[_Ending]:
    try:
        yield from endings
    except Exception as error:
        hint = "it may have run out of memory; on a cluster, each needs this verifair and the same files"
        raise VerifairError("worker-failed", f"a worker was lost: {first_line(error)}", hint) from None


def _carry_out(job: bytes) -> _Ending:
    """The job's own exception is returned, so that it can be told from a worker's failure."""
    import pickle

    folder, work = pickle.loads(job)
    with _ONE_AT_A_TIME, contextlib.chdir(folder):
        function, arguments = pickle.loads(work)
        usual = gc.get_threshold()
        gc.set_threshold(COLLECTION_THRESHOLD)
        try:
            return function(*arguments), None
        except Exception as error:
            return None, error
        finally:
            gc.set_threshold(*usual)
