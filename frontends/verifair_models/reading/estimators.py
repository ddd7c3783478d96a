"""Makes a `Model` of an estimator: lowered if every step is supported, and otherwise to be called only."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import numpy as np

from verifair.files.cache import parse_cached
from verifair.runtime.errors import VerifairError, first_line
from verifair.runtime.host import muted
from verifair_models.adapter.interface import NativeCategories
from verifair_models.libraries import (
    adapter_for,
    column_names,
    flatten_steps,
    inherited_adapters,
    members_of,
    steps_of,
)
from verifair_models.lowering.derivation import Chain, derive_columns
from verifair_models.lowering.features import Encodings, Feature, Preprocessing, mark_encoded
from verifair_models.lowering.last_step import LastStep
from verifair_models.lowering.probes import compare_derived, compare_with_predict
from verifair_models.lowering.tables import note_derived_exceptions, note_exceptions, tabulate_features
from verifair_models.model.columns import ModelColumn, to_python
from verifair_models.model.derived import BinnedColumn, DerivedColumn
from verifair_models.model.model import Model, Unsupported
from verifair_models.model.objects import holds_patched_model, is_patched
from verifair_models.model.user_context import UserContext
from verifair_models.reading.columns import find_columns, name_by_position
from verifair_models.reading.determinism import is_deterministic, is_row_function
from verifair_models.reading.members import (
    Members,
    OnSharedFeatures,
    composer_of,
    in_fixed_order,
    selected_places,
)

_MAX_PUBLIC_CATEGORIES = 50  # of one column; more may be the names or birthdays of those it was fitted on
_MAX_CELLS = 4_000_000  # of a dense matrix that a pipeline makes for one batch


def read_model(name: str, estimator: Any, user: UserContext, data_columns: list[str] | None) -> Model:
    """Return the model for an estimator.

    `data_columns` are the columns of a model that tells neither the names nor the number of its own.
    """
    estimator = adapter_for(estimator).unwrap(estimator)
    # Only the libraries that are lowered are known to keep to the usual signs of having been fitted.
    if _is_stock(estimator) and not all(each.is_fitted(estimator) for each in inherited_adapters(estimator)):
        raise VerifairError("bad-model", f"{name} has not been fitted", "call its `fit` first")
    steps = steps_of(estimator)
    columns, is_named = find_columns(name, estimator, data_columns)
    model = Model(name, estimator, steps, columns, is_named, _classes_of(name, estimator))
    model.takes_arrays = adapter_for(steps[0]).takes_arrays
    model.lacks_label = adapter_for(estimator).lacks_label(estimator)
    if len(model.classes or ()) == 2:
        model.predicts_indicators = adapter_for(steps[-1]).predicts_indicators(steps[-1])
    name_by_position(model, user)
    with muted():
        lower_model(model, user)
        if model.lowered is None:
            _learn_from_members(model, user)
    # A column with a type has its categories from the data.
    own = (c for c in model.columns if c.dtype is None and len(c.categories) <= _MAX_PUBLIC_CATEGORIES)
    model.known_texts = frozenset(text for column in own for text in column.categories if type(text) is str)
    return model


def lower_model(model: Model, user: UserContext) -> None:
    """Lower a model, or else leave it to be only called. It may be done again once columns have types."""
    walk, is_black_box = Preprocessing(_follow_step), bool(user.context and user.context.black_box)
    model.lowered, model.derived, model.groups = None, [], []
    model.members, model.opened = [], None
    features = walk.follow_chain(model.steps[:-1], [Feature(column) for column in model.columns])
    try:
        encodings = _note_categories(model, model.steps[-1], walk, features, user)
        if is_black_box:
            model.only_call("--black-box only calls it")
        else:
            _lower(model, walk, features, encodings, user)
    except Unsupported as what:
        model.only_call(f"{what} is not supported")
        model.is_row_function = not is_black_box and is_row_function(model.estimator)
        # A rule around the model could leave the secret where the user's code finds it, as in a global.
        is_target = user.context is not None and not is_black_box
        if model.is_row_function or (is_target and _is_self_contained(model.estimator)):
            _note_ignored_columns(model, walk, _reaching_members(model, walk, features))
            # Unless a known step picks its columns, the user's code may read more than the model names.
            model.is_self_contained = model.is_row_function or not all(map(model.reads, model.columns))
    model.assumptions[:] = dict.fromkeys(model.assumptions)


class Part(NamedTuple):
    """An estimator that ends a model or one of its members, with what its steps give it."""

    model: Model  # whose `steps` end with the estimator
    features: list[Feature]
    encodings: Encodings
    coded: set[int]  # the features that it takes as categories
    is_sparse: bool


def parts_of(model: Model, estimator: Any, user: UserContext) -> list[Part]:
    """Return the last step of a lowered model, or of each of its members.

    They are taken from `estimator`, since the model's own may be a copy with other settings.
    """
    whole = dataclasses.replace(model, estimator=estimator, steps=steps_of(estimator), assumptions=[])
    parts = []
    for member in Members(whole, _read_alone).models if composer_of(whole.steps[-1]) else [whole]:
        walk = Preprocessing(_follow_step)
        features = walk.follow_chain(member.steps[:-1], [Feature(column) for column in model.columns])
        marked = list(features)
        encodings = _note_categories(member, member.steps[-1], walk, marked, user)
        coded = {place for place, feature in enumerate(features) if marked[place] is not feature}
        parts.append(Part(member, features, encodings, coded, walk.is_sparse))
    return parts


def _is_self_contained(estimator: Any) -> bool:
    from verifair_models.reading.user_code import is_self_contained  # which imports pandas and `scipy.stats`

    return is_self_contained(estimator)


def _reaching_members(model: Model, walk: Preprocessing, features: list[Feature]) -> list[Feature]:
    """Return the features that reach the members of a composed last step, or else those that it is given."""
    if walk.unsupported or not composer_of(model.steps[-1]):
        return features
    try:
        members = Members(model, _read_alone).models
    except Unsupported:
        return features
    found, is_sparse = [], walk.is_sparse
    for member in members:
        walk.is_sparse = is_sparse
        found += walk.follow_chain(member.steps[len(model.steps) - 1 : -1], features)
    return found


def _read_alone(estimator: Any) -> Model:
    return read_model(type(estimator).__name__, estimator, UserContext(), None)


def _note_ignored_columns(model: Model, walk: Preprocessing, features: list[Feature]) -> None:
    """Note the columns that the steps drop before they reach anything that is not understood."""
    read = {c for feature in (*features, *walk.lost, *walk.computed) for c in feature.inputs} | {
        *walk.markers
    }
    checked = {column for feature in walk.checked for column in feature.inputs}
    ignored = [column for column in model.columns if column not in read]
    # A step may still raise on a column that a later one drops, so that must be found out first.
    met = [column for column in ignored if column in checked or column.kind == "category"]
    if met and (walk.has_computed_tables or _fails_on_a_known_value(model, met)):
        ignored, met = [column for column in ignored if column not in met], []
    for column in ignored:
        column.is_ignored = True
        if column.kind != "category":
            column.kind = "number" if column in met else "dropped"
    note_exceptions(model, met)


def _fails_on_a_known_value(model: Model, columns: list[ModelColumn]) -> bool:
    """Return whether the model raises on a plain row, or on a category of one of these columns."""
    listed = [column for column in columns if column.kind == "category"]
    rows = np.arange(max((len(column.categories) for column in listed), default=1), dtype=float)
    try:
        model.call("predict", model.decode_arguments(listed, [rows % len(c.categories) for c in listed]))
    except Exception:
        return True
    return False


def _fails_on_a_plain_row(model: Model) -> Exception | None:
    try:
        model.estimator.predict(model.table(model.decode_arguments([], [])))
    except Exception as error:
        return error
    return None


def _is_stock(estimator: Any) -> bool:
    """Return whether an object is an unpatched instance of a class of a library that has lowerers."""
    return bool(adapter_for(estimator).lowerers) and not is_patched(estimator)


def _classes_of(name: str, estimator: Any) -> tuple[Any, ...] | None:
    """Return a classifier's labels, or None for a regressor."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or not len(classes):  # some regressors have an empty list
        return None
    if np.ndim(classes[0]) or adapter_for(estimator).has_several_outputs(estimator):
        message = f"{name} has several outputs, and one decision is needed"
        raise VerifairError("unsupported-model", message, "pass a model that predicts one of them")
    return tuple(map(to_python, classes))


def _follow_step(step: Any, features: list[Feature], walk: Preprocessing) -> list[Feature]:
    adapter = adapter_for(step)
    follow = adapter.step_followers.get(type(step).__name__)
    if follow is None or is_patched(step):
        adapter.note_step_categories(step, features)
        raise Unsupported(f"the step {type(step).__name__}")
    return follow(step, features, walk)


def _note_categories(
    model: Model, last: Any, preprocessing: Preprocessing, features: list[Feature], user: UserContext
) -> Encodings:
    """Note what the imputers and the last step know of each column. Mark the features that it encodes."""
    if preprocessing.unsupported:
        raise Unsupported(preprocessing.unsupported[0])
    for column, markers in preprocessing.markers.items():
        if column.kind != "category":
            raise Unsupported(f"an imputer that takes {markers[0]!r} in `{column.name}` for missing")
        column.add_categories(markers)
        column.placeholders += tuple(markers)
    raw = {place: feature.column for place, feature in enumerate(features) if feature.is_raw}
    answers = (adapter.native_categories(model, last, raw, user) for adapter in inherited_adapters(last))
    encodings, codes = next(filter(None, answers), NativeCategories({}, {}))
    for place in sorted(encodings.keys() | codes.keys()):
        if features[place].source or isinstance(features[place].column, DerivedColumn):
            raise Unsupported("an estimator that takes a computed feature for a category")
        if place not in encodings and not features[place].is_encoded:
            features[place].column.holds_codes = True
        features[place] = mark_encoded(features[place], encodings.get(place) or codes[place])
    return encodings


def _learn_from_members(model: Model, user: UserContext) -> None:
    """Note the categories that are known inside a model that is only called."""
    estimator, names = model.estimator, [column.name for column in model.columns]
    categories = adapter_for(estimator).categories_by_name(estimator)
    for column in (column for column in model.columns if column.name in categories):
        mark_encoded(Feature(column), categories[column.name])
    pipelines = [steps_of(member) for member in members_of(estimator)]
    if model.steps[0] is estimator and hasattr(estimator, "named_steps"):
        # A pipeline that resamples its training data leaves its samplers out when it predicts.
        pipelines.append(flatten_steps(s for _, s in estimator.steps if not hasattr(s, "fit_resample")))
    for steps in pipelines:
        # Only a fitted member has names, and its library may have put an underscore for each space.
        own = column_names(steps[0]) or []
        if [name.replace(" ", "_") for name in own] == [name.replace(" ", "_") for name in names]:
            walk = Preprocessing(_follow_step)
            features = walk.follow_chain(steps[:-1], [Feature(column) for column in model.columns])
            with contextlib.suppress(Unsupported):
                _note_categories(model, steps[-1], walk, features, user)
    model.assumptions[:] = dict.fromkeys(model.assumptions)


def _lower(
    model: Model,
    preprocessing: Preprocessing,
    features: list[Feature],
    encodings: Encodings,
    user: UserContext,
) -> None:
    """Lower the last step onto the columns, and compare the result with the real model."""
    if composer_of(model.steps[-1]):
        last_step = _lower_members(model, preprocessing, features, user)
        if last_step is None:
            return
    else:
        last_step = _last_step(model.steps[-1])
    model.assumptions += last_step.assumptions
    model.estimator = adapter_for(model.estimator).in_fixed_order(model.estimator)
    model.steps = steps_of(model.estimator)
    _settle_kinds(preprocessing, features)
    (features,) = derive_columns(model, [Chain(model, features, preprocessing, last_step)])
    _note_missing_values(model, last_step, features, preprocessing)
    if len(features) > 4 * len(model.columns) and not preprocessing.is_sparse:
        model.rows_at_once = max(1, _MAX_CELLS // len(features))
    _try_out(model, preprocessing.has_computed_tables)
    note_derived_exceptions(model)
    tables = tabulate_features(
        model, features, encodings, preprocessing.has_computed_tables or bool(model.groups)
    )
    model.lowered, model.links = last_step.onto_columns(tables, preprocessing.is_sparse), last_step.links
    compare_with_predict(model)
    compare_derived(model)


def _last_step(estimator: Any) -> LastStep:
    lower = adapter_for(estimator).lowerers.get(type(estimator).__name__)
    if lower is None or is_patched(estimator):
        raise Unsupported(f"the estimator {type(estimator).__name__}")
    if holds_patched_model(estimator):
        raise Unsupported("a model whose `predict` was replaced")
    return lower(estimator)


def _try_out(model: Model, has_computed_tables: bool) -> None:
    """Raise if the model cannot decide a plain row, and note the values on which it raises."""
    if model.classes is not None and len(model.classes) < 2:
        message = f"{model.name} was fitted on one class only"
        raise VerifairError("bad-model", message, "fit it on rows of at least two classes")
    if error := _fails_on_a_plain_row(model):
        if model.groups or has_computed_tables:
            raise Unsupported("a step that fails on a plain row")
        message = f"{model.name} fails on a plain row: {first_line(error)}"
        raise VerifairError("bad-model", message, "check that its `predict` runs here")
    _note_exceptions_once(model, [column for column in model.columns if column.kind != "dropped"])


def _note_exceptions_once(model: Model, columns: list[ModelColumn]) -> None:
    """Note the exceptions, which may take a call for each column, or take them from an earlier reading.

    A deterministic estimator answers the same tables in the same way, so its answers can be shared.
    """

    def ask() -> list[dict[str, type[BaseException]]]:
        note_exceptions(model, columns)
        return [dict(column.raises) for column in columns]

    form = model.plain_form()
    if form is None or any(column.raises for column in columns) or not is_deterministic(model.estimator):
        ask()
        return
    question = "exceptions", form, tuple(column.name for column in columns)
    # If nothing raises, one call has shown it, which is not worth keeping the estimator in memory for.
    found = parse_cached(model.estimator, question, ask, can_share=any)
    for column, raises in zip(columns, found, strict=True):
        column.raises.update(raises)


def _lower_members(
    model: Model, outer: Preprocessing, given: list[Feature], user: UserContext
) -> LastStep | None:
    """Return a composed estimator as a last step, if its members share its features.

    If they have steps of their own, it lowers the model itself and returns None.
    `outer` is the walk through the steps before it, which ends with the features `given`.
    """
    model.estimator = in_fixed_order(model.estimator)
    model.steps = steps_of(model.estimator)
    members = Members(model, _read_alone)
    start, followed, computes_before_another = len(model.steps) - 1, [], False
    # Every member may show categories, so all are followed before any is lowered.
    for member, own in zip(members.models, members.starts, strict=True):
        walk = Preprocessing(_follow_step)
        walk.is_sparse = outer.is_sparse
        features = list(walk.follow_chain(member.steps[start:own], given))
        computes_before_another |= bool(walk.computed)
        if not walk.unsupported:
            features = list(walk.follow_chain(member.steps[own:-1], features))
        followed.append(
            (member, walk, features, _note_categories(member, member.steps[-1], walk, features, user))
        )
    last_steps = [_last_step(member.steps[-1]) for member in members.models]
    places = [selected_places(member.steps[start:-1], given, features) for member, _, features, _ in followed]
    if None not in places and not any(encodings for *_, encodings in followed):
        return OnSharedFeatures(members, last_steps, [own or [] for own in places])

    _settle_kinds(outer, [])
    chains = [Chain(m, own, walk, last) for (m, walk, own, _), last in zip(followed, last_steps, strict=True)]
    for chain in chains:
        _settle_kinds(chain.walk, chain.features)
    derived = derive_columns(model, chains)
    is_computed = computes_before_another or bool(outer.computed)
    if is_computed or (model.derived and any(isinstance(f.column, DerivedColumn) for f in given)):
        # An ensemble may check the features on their way to its members, which their own steps do not show.
        raise Unsupported("a step that computes with numbers, before members that have steps of their own,")
    for (member, _, walk, last_step), features in zip(chains, derived, strict=True):
        _note_missing_values(member, last_step, features, walk)
        model.assumptions += last_step.assumptions
        if len(features) > 4 * len(model.columns) and not walk.is_sparse:
            member.rows_at_once = max(1, _MAX_CELLS // len(features))
            model.rows_at_once = min(member.rows_at_once, model.rows_at_once or _MAX_CELLS)
    may_raise = outer.has_computed_tables or any(chain.walk.has_computed_tables for chain in chains)
    _try_out(model, may_raise)
    if model.derived or model.groups:
        members.open()
    for (member, walk, _, encodings), last_step, features in zip(followed, last_steps, derived, strict=True):
        note_derived_exceptions(member)
        tables = tabulate_features(member, features, encodings, may_raise or bool(model.groups))
        member.links, member.lowered = last_step.links, last_step.onto_columns(tables, walk.is_sparse)
    model.links, model.lowered = members.join()
    compare_with_predict(model)
    for member in members.models:
        compare_derived(member)
    return None


def _note_missing_values(model: Model, last: LastStep, features: list[Feature], walk: Preprocessing) -> None:
    """Note the columns in which a last step shows that training had gaps, also behind a derived column."""
    last.note_missing_values(features, walk.is_sparse)
    for column in (column for derived in model.derived if derived.saw_missing for column in derived.inputs):
        column.saw_missing = True


def _settle_kinds(walk: Preprocessing, features: list[Feature]) -> None:
    """Make a number of each column that a step or the estimator takes, and that no encoder has met."""
    for feature in (*features, *walk.computed):
        for leaf in feature.leaves:
            if isinstance(leaf.column, BinnedColumn):
                column, is_number = leaf.column.inputs[0], True
            else:
                column, is_number = leaf.column, not (leaf.is_encoded or leaf.is_flag)
            if column.kind != "category":
                column.kind = "number"
                column.is_scaled |= not (feature.is_raw or leaf.is_flag)
            elif is_number:
                raise Unsupported(f"`{column.name}` both as a category and as a number")
    for column in (column for feature in walk.checked for column in feature.inputs):
        if column.kind != "category":
            column.kind = "number"
