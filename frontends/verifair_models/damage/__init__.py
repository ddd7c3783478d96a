"""Finds damage in a model before native code meets it.

The libraries follow the indexes in a model unchecked, so one wrong number can end the whole process, or make
it loop forever. Each module here checks what its library takes on trust.
"""

import contextlib
import re
from collections.abc import Iterator

from verifair.runtime.deadline import Exhausted
from verifair.runtime.errors import VerifairError, first_line
from verifair_models.adapter.damage import Damaged
from verifair_models.libraries.lightgbm import damage as lightgbm
from verifair_models.libraries.sklearn import damage as sklearn
from verifair_models.libraries.xgboost import damage as xgboost
from verifair_models.model.objects import library_of, objects_in

__all__ = ["check_embedded_boosters", "check_estimators", "lightgbm", "reported", "xgboost"]

_LIGHTGBM_TEXT = re.compile(rb"tree\nversion=.*?(?:\nend of parameters\n|\Z)", re.DOTALL)
_XGBOOST_STATE = re.compile(rb"\{L\x00{7}\x06Config")


@contextlib.contextmanager
def reported(name: str) -> Iterator[None]:
    """Turn whatever a check runs into, such as a missing field, into the error `bad-model`."""
    try:
        yield
    except (VerifairError, Exhausted, MemoryError):
        raise
    except Exception as error:
        what = str(error) if isinstance(error, Damaged) else first_line(error)
        hint = "copy or save the model again"
        raise VerifairError("bad-model", f"{name} is damaged: {what}", hint) from None


def check_embedded_boosters(content: bytes) -> None:
    """Check the boosters in a pickle before it is loaded, since loading them runs native code."""
    for found in _LIGHTGBM_TEXT.finditer(content):
        lightgbm.check_text(found[0].decode())
    for found in _XGBOOST_STATE.finditer(content):
        xgboost.check_state(content, found.start())


def check_estimators(model: object) -> None:
    """Check every estimator of scikit-learn that a model holds."""
    for part in objects_in(model):
        if any(library_of(base) == "sklearn" for base in type(part).__mro__):
            sklearn.check_estimator(part)
