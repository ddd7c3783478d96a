"""Imports a target, which runs it. Only `--black-box` and the image commands ask for that."""

import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from typing import Any

from verifair.deadline import Exhausted
from verifair.errors import VerifairError, first_line, suggestion


@contextlib.contextmanager
def users_code(what: str) -> Iterator[None]:
    """What it prints must not mix with the result, and what it raises is no fault of verifair's."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (VerifairError, Exhausted):
        raise
    except (Exception, SystemExit) as error:
        raise VerifairError("bad-model", f"{what} raises {first_line(error)}") from None


def imported(target: str, default: str) -> Any:
    """`file.py:name` or `package.module:name`."""
    place, colon, name = target.rpartition(":")
    if not colon or os.path.isfile(target):
        place, name = target, default
    if place.endswith(".py") and not os.path.isfile(place):
        raise VerifairError("target-not-found", f"there is no file {place}")
    folders = [os.path.dirname(os.path.abspath(place))] * place.endswith(".py") + [os.getcwd()]
    sys.path[:0] = [folder for folder in folders if folder not in sys.path]
    with users_code(f"importing {place}"):
        found = _from_file(place) if place.endswith(".py") else importlib.import_module(place)
    for part in name.split("."):
        if not hasattr(found, part):
            public = [each for each in dir(found) if not each.startswith("_")]
            raise VerifairError(
                "target-not-found",
                f"{place} has no `{part}`{suggestion(part, public)}",
                f"write it as {place}:NAME",
            )
        found = getattr(found, part)
    return found


def _from_file(path: str) -> Any:
    stem = os.path.splitext(os.path.basename(path))[0]
    spec: Any = importlib.util.spec_from_file_location(
        f"_verifair_{stem}" if stem in sys.modules else stem, path
    )
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
