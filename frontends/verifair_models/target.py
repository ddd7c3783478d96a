"""From a target, which is a model or its file, to a `Model` and the domain of each of its inputs."""

import contextlib
import copy
import os
from typing import Any

from verifair.frontend.protocol import LoadContext
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption
from verifair_models import damage
from verifair_models.adapter.boosters import BareBooster
from verifair_models.adapter.interface import adapted
from verifair_models.inputs.domains import Declared, declared_inputs
from verifair_models.libraries.xgboost.missing import guessed_marker, stated_marker
from verifair_models.model.model import Model
from verifair_models.model.user_context import Given
from verifair_models.reading.estimators import read_model
from verifair_models.reading.files import Loaded, load_model


def read_target(target: Any, context: LoadContext, to_export: bool = False) -> tuple[Model, list[Declared]]:
    """A model `to_export` must be read, and a column of the data that it takes and drops is an input too."""
    given = Given(context)
    if is_file := isinstance(target, str | os.PathLike):
        name = os.fspath(target)
        loaded = load_model(name, context.trust)
    else:
        name, loaded = type(target).__name__, Loaded(target, [])
        with damage.reported(name):
            damage.check_estimators(target)
    with damage.reported(name):
        estimator = adapted(name, loaded.estimator, given)

    def read(marker: float | None = None) -> tuple[Model, list[Declared]]:
        taken = estimator
        if marker is not None:
            taken = copy.copy(estimator)
            taken.missing = marker
        # An estimator from a file may lack any attribute, or have it in another shape.
        with damage.reported(name) if is_file else contextlib.nullcontext():
            model = read_model(name, taken, given, given.columns)
        model.assumptions += loaded.assumptions
        declared = [] if to_export and model.obstacle else declared_inputs(model, given, to_export)
        if to_export and model.obstacle:  # the types of the data may have added one
            message = f"{name} cannot be exported, since {model.obstacle}"
            raise VerifairError("unsupported-model", message, "docs/models.md lists what is")
        return model, declared

    if not (loaded.is_xgboost_file or (isinstance(estimator, BareBooster) and estimator.is_xgboost)):
        return read()
    marker = stated_marker(context)
    model, declared = read(marker)
    if marker is None and (marker := guessed_marker(model, declared, given)) is not None:
        model, declared = read(marker)
    if marker is None or marker != marker:
        sentence = "only NaN is missing; XGBoost's boosters and files do not keep `missing`"
        model.assumptions.append(Assumption("only-nan-is-missing", sentence))
    else:
        model.assumptions.append(Assumption("missing-marker", f"{name} takes {marker:g} for a missing value"))
    return model, declared
