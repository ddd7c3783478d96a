"""Kinds of generated case. The tests run a few fixed seeds of each, and `campaign.py` runs fresh ones.

A kind is a function that takes a `Case`. It makes one question from the case's seed, says what that is with
`case.asks`, has verifair answer it, and asserts that the answer agrees with an independent oracle. It returns
how the case ended, such as "proved", or None if the seed gave no question. `table.py` lists the kinds.
"""

import contextlib
import functools
import random
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import pytest

from verifair.solve import resources


class Case:
    """One seed, and what a kind may use while it runs. All that it changes is undone afterwards."""

    def __init__(self, seed, solver):
        self.seed, self.solver, self.random = seed, solver, random.Random(seed)
        self.patch, self.question, self._cleanup = pytest.MonkeyPatch(), (), contextlib.ExitStack()

    def asks(self, *parts):
        """Record the question. Cases whose parts print alike are counted once, so leave out the seed."""
        self.question = parts

    def __str__(self):
        return "\n".join(map(str, self.question))

    @functools.cached_property
    def folder(self):
        """An empty folder, which is the working directory from its first use on."""
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        self._cleanup.enter_context(contextlib.chdir(folder))
        return Path(folder)

    def write(self, text, name="rule.py"):
        """Write a file into the folder, and return its name."""
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def run(self, kind, **fixed):
        """Return how the case ends. The keywords fix choices that the kind would otherwise draw."""
        with self._cleanup, warnings.catch_warnings(action="ignore"):
            self._cleanup.callback(self.patch.undo)
            # The solvers take longer to start than to answer.
            self.patch.setattr(resources, "SolverProcess", lambda: contextlib.nullcontext(self.solver))
            try:
                return kind(self, **fixed)
            except Exception as error:
                error.add_note(f"Seed {self.seed} asked:\n{self}")
                raise


def endings(kind, seeds, solver=None, **fixed):
    """Run a kind on each seed, and count how the cases ended."""
    return Counter(filter(None, (Case(seed, solver).run(kind, **fixed) for seed in seeds)))


def judged(result, is_unfair):
    """Return the verdict of a check, once it is known to agree with the truth."""
    assert not result.reason or result.reason.code != "replay-disagrees", result
    assert result.verdict in ("unknown", "violated" if is_unfair else "proved"), result
    return result.verdict


def refused(error):
    """Return the ending of a case that raised a `VerifairError`, unless that reports a fault of its own."""
    assert error.code != "internal-fault", error
    return f"refused ({error.code})"
