import gc
import os
import signal
import sys
from contextlib import nullcontext
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, Phase, settings

from verifair.solve.smt.process import SolverProcess

pytest.register_assert_rewrite("kinds")

settings.register_profile(
    "verifair",
    deadline=None,
    database=None,
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],  # shrinking takes minutes on cases that call a solver
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("verifair")

# A shell starts a background job with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests run side by side on small data, where the threads of numeric libraries only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# With every model library loaded, a full collection takes half a second, and Python would start hundreds.
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()  # what the imports made stays to the end, so no collection needs to look at it


@pytest.fixture(autouse=True)
def forget_temporary_modules(tmp_path_factory):
    """Unload the modules that a test wrote and imported, since a later test may use the same name."""
    known, temporary = set(sys.modules), str(tmp_path_factory.getbasetemp())
    yield
    for name in sys.modules.keys() - known:
        # Read from the dict, since asking a lazy module for an attribute would load it.
        if str(getattr(sys.modules[name], "__dict__", {}).get("__file__")).startswith(temporary):
            del sys.modules[name]


@pytest.fixture(scope="session")
def solver():
    with SolverProcess() as process:
        yield process


@pytest.fixture
def shared_solver(solver, monkeypatch):
    """Give the test's analyses the session's solvers, which take longer to start than to answer."""
    monkeypatch.setattr("verifair.solve.resources.SolverProcess", lambda: nullcontext(solver))


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file into the working directory of the test, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write_file(source, name="rule.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(
            source if isinstance(source, bytes) else dedent(source).lstrip("\n").encode()
        )
        return name

    return write_file
