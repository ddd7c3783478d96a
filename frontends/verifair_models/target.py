"""Reads a target, which is a model or its file, into a `Model` and the domain of each of its inputs."""

import contextlib
import os
from typing import Any

from verifair.frontend.protocol import LoadContext
from verifair.runtime.errors import VerifairError
from verifair_models.adapter.damage import reporting_damage
from verifair_models.adapter.files import Loaded
from verifair_models.adapter.interface import Reading
from verifair_models.inputs.domains import settle_domains
from verifair_models.inputs.expected_values import cover_expected_values
from verifair_models.libraries import adapter_for, as_estimator
from verifair_models.model.user_context import UserContext
from verifair_models.reading.estimators import read_model
from verifair_models.reading.files import check_estimators, load_model
from verifair_models.reading.own_steps import OwnSteps, has_own_code


def read_target(target: Any, context: LoadContext, to_export: bool = False) -> Reading:
    """Return the model and the domains of its inputs.

    With `to_export`, a model that cannot be lowered is an error, and a column of the data that the model
    takes and drops is an input too.
    """
    user = UserContext(context)
    if is_file := isinstance(target, str | os.PathLike):
        name = os.fspath(target)
        loaded = load_model(name, context.trust)
    else:
        name, loaded = type(target).__name__, Loaded(as_estimator(target))
        with reporting_damage(name):
            check_estimators(target)
    adapter = adapter_for(loaded.estimator)
    with reporting_damage(name):
        wrapped = adapter.wrap(name, loaded.estimator, user)

    def read(estimator: Any) -> Reading:
        # An estimator from a file may lack any attribute, or have it in another shape.
        with reporting_damage(name) if is_file else contextlib.nullcontext():
            model = read_model(name, estimator, user, user.model_columns or user.columns)
        model.assumptions += [*loaded.assumptions, *adapter.assumptions_of(name, estimator)]
        if not (to_export or context.black_box or model.lowered) and has_own_code(model.steps[:-1]):
            model.own_steps = own = OwnSteps(model.estimator)
            own.uncovered = cover_expected_values(model, own, user)
        declared = [] if to_export and model.obstacle else settle_domains(model, user, to_export)
        if to_export and model.obstacle:  # the types of the data may have added one
            message = f"{name} cannot be exported, since {model.obstacle}"
            raise VerifairError(
                "unsupported-model", message, "docs/reference/models.md lists what is supported"
            )
        return model, declared

    return adapter.complete_settings(wrapped, loaded.is_native_file, read, user)
