"""Flattens a function's parameters into named inputs, and records in a `Contract` how to put them back.

    def approve(person: Person, debts: Annotated[list[int], MaxLen(2)]): ...

This has the inputs `person.age` (and one for each other field), `debts.length`, `debts.0` and `debts.1`. A
parameter with no annotation gets its type from its uses. If it is a row, such as `row["age"]`, it has the
keys that earlier runs of the function have asked for.

An input that gets no domain is not an error yet, since the user or the data may still give it one.
"""

import ast
import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple, Union, cast, get_args, get_origin

from verifair.calling.contract import (
    Contract,
    Leaf,
    OptionalShape,
    RecordShape,
    Row,
    RowForm,
    SequenceShape,
    Shape,
    walk_shape,
)
from verifair.frontend.protocol import Rows
from verifair.ir.program.domains import TYPE_DOMAINS, Absence, Domain, Interval, listing
from verifair.ir.program.inputs import DomainSource, matching_names
from verifair.ir.terms.builder import Terms
from verifair.runtime.errors import Span, VerifairError, unsupported
from verifair_python.codebase.codebase import Codebase
from verifair_python.objects import classes
from verifair_python.objects.inferred_types import OTHER_KEY, InferredTypes
from verifair_python.signature import forms, records, words
from verifair_python.signature.annotations import Resolve, read_scalar_annotation, unwrap_annotation
from verifair_python.signature.inference import CONTAINERS, SCALARS, UseFinder, scalar_domain
from verifair_python.signature.keywords import keywords_read
from verifair_python.signature.quoted_annotations import Resolvers
from verifair_python.signature.wrappers import is_variadic, real_parameters, wrapped_function
from verifair_python.syntax.bindings import parameters
from verifair_python.syntax.lazy_annotations import annotations_of
from verifair_python.syntax.source import Source

MAX_LIST_LENGTH = 100
_MAX_RECORD_DEPTH = 10
_COLUMN_TYPES = {
    ("numpy", "ndarray"): "ndarray",
    ("numpy", "NDArray"): "ndarray",
    ("pandas", "Series"): "Series",
}
_NUMPY_CELLS: dict[str, type | None] = {
    "bool": bool,
    "int64": int,
    "integer": int,
    "float64": float,
    "floating": float,
    "str_": str,
    **dict.fromkeys(("ndarray", "NDArray", "generic", "number", "object_")),
}
_EMPTY = inspect.Parameter.empty

# Finds the types that an input's uses suggest, and the finder. The argument is whether to follow its copies.
UseSearch = Callable[[bool], tuple[set[type], UseFinder]]


class _Place(NamedTuple):
    """A parameter, or a part of one, whose shape is being read."""

    name: str  # such as `debts.0.amount`
    pattern: str  # such as `debts.*.amount`
    span: Span
    resolve: Resolve
    find_uses: UseSearch

    def inside(self, key: object, find_uses: UseSearch, is_item: bool = False) -> "_Place":
        """Return the place of one of its fields, or of one of its items."""
        pattern = f"{self.pattern}.{'*' if is_item else key}"
        return self._replace(name=f"{self.name}.{key}", pattern=pattern, find_uses=find_uses)

    def without_domain(self, why: str, hint: str | None = None) -> Leaf:
        """Return the leaf for an input that the source gives no domain."""
        return Leaf(self.name, self.span, None, why_none=why, hint=hint)


class SignatureReader:
    """Works out the contract of a function. `overrides` are the domains that `--domain` gives."""

    def __init__(
        self,
        terms: Terms,
        codebase: Codebase,
        inferred: InferredTypes | None = None,
        overrides: Mapping[str, Callable[[Domain | None], Domain]] | None = None,
        secrets: Collection[str] = (),
        words: Mapping[str, str] | None = None,
        rows: Rows | None = None,
    ) -> None:
        self.rows = rows
        self.words = words or {}  # from `--domain NAME=WORD`
        self.index, self._resolvers = codebase.index, Resolvers(codebase, terms.deadline)
        self.inferred, self.overrides, self.secrets = inferred or InferredTypes(), overrides or {}, secrets
        self._declarations: dict[ast.AST, dict[str, ast.arg]] = {}

    def read(
        self, target: types.FunctionType | types.MethodType, owner: type | None = None
    ) -> tuple[Contract, ast.AST]:
        """Return the contract, and the syntax of the function whose parameters it describes.

        If there is an `owner`, the first parameter is an instance of that class.
        """
        layers: list[Any] = [getattr(target, "__func__", target)]
        # A wrapper that passes everything on has the signature of what it wraps.
        while len(layers) < _MAX_RECORD_DEPTH and (inner := wrapped_function(layers[-1])):
            if not (is_variadic(layers[-1]) or self._is_pass_through(layers[-1], inner)):
                break
            layers.append(inner)
        *wrappers, function = layers
        listed = real_parameters(function)[isinstance(target, types.MethodType) :]
        listed, spread = self._split_keywords(function, listed)
        shapes = {p.name: self._parameter(function, p, owner if p is listed[0] else None) for p in listed}
        shapes |= spread
        for wrapper in wrappers:
            own = [p for p in real_parameters(wrapper) if p.kind is p.KEYWORD_ONLY and p.name not in shapes]
            shapes |= {p.name: self._parameter(wrapper, p) for p in own}
            popped = self._split_keywords(wrapper, real_parameters(wrapper), is_wrapper=True)[1]
            taken = {*shapes, *(p.name for p in real_parameters(function))}
            shapes |= {name: shape for name, shape in popped.items() if name not in taken}
        source, node = self.index.find(function.__code__, function.__globals__)
        positional = max(sum(p.kind is p.POSITIONAL_ONLY for p in listed), bool(owner and listed))
        in_order = tuple(p.name for p in listed if p.kind is not p.KEYWORD_ONLY)
        return Contract(shapes, positional, in_order, bool(wrappers), source.span(node)), node

    def read_input(
        self, name: str, hint: object, function: types.FunctionType, span: Span, default: object = _EMPTY
    ) -> Shape:
        """Return the shape of an input that a framework gives the function, from its type."""

        def find_uses(follows_copies: bool) -> tuple[set[type], UseFinder]:
            return set(), UseFinder(self.index, Source("", ""), {}, follows_copies)

        place = _Place(name, name, span, self._resolvers.of_function(function), find_uses)
        return self._with_default(self._shape(place, hint), default, span)

    def _is_pass_through(self, wrapper: types.FunctionType, inner: types.FunctionType) -> bool:
        """Return whether the wrapper repeats the parameters of `inner`, and leaves some with no domain."""
        own, innermost = real_parameters(wrapper), inner
        for _ in range(_MAX_RECORD_DEPTH):
            innermost = (is_variadic(innermost) and wrapped_function(innermost)) or innermost
        if [(p.name, p.kind, p.default is _EMPTY) for p in own] != [
            (p.name, p.kind, p.default is _EMPTY) for p in real_parameters(innermost)
        ]:
            return False
        shapes = [self._parameter(wrapper, p) for p in own if p.default is _EMPTY]
        return len(shapes) == len(own) and any(isinstance(s, Leaf) and s.domain is None for s in shapes)

    def _parameter(
        self,
        function: types.FunctionType,
        parameter: inspect.Parameter,
        owner: type | None = None,
        instance: _Place | None = None,
    ) -> Shape:
        """Return the shape of a parameter, which may be one of the `__init__` that builds an `instance`."""
        source, node = self.index.find(function.__code__, function.__globals__)
        if node not in self._declarations:
            self._declarations[node] = {each.arg: each for each in parameters(node.args)}
        span = source.span(self._declarations[node].get(parameter.name, node))
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = "list the parameters one by one; in a decorator, use `functools.wraps`"
            message = f"`{parameter.name}` takes any number of arguments, so the inputs are not known"
            raise VerifairError("missing-domain", message, hint, span)

        def find_uses(follows_copies: bool) -> tuple[set[type], UseFinder]:
            uses = UseFinder(self.index, source, function.__globals__, follows_copies)
            return set(uses.of_name(node, parameter.name)), uses

        name = pattern = parameter.name
        if instance:
            name, pattern = f"{instance.name}.{name}", f"{instance.pattern}.{name}"
        place = _Place(name, pattern, span, self._resolvers.of_function(function), find_uses)
        default = parameter.default
        annotation = owner or annotations_of(function).get(parameter.name, Any)
        shape: Shape
        if default is _EMPTY and (column_type := self._column_type(function, parameter.name)):
            cell = _cell_type(unwrap_annotation(annotation, place.resolve), span)
            shape = self._shape(place, cell) if cell else self._inferred_shape(place, is_cell=True)
            shape = replace(cast(Leaf, shape), column_type=column_type)
        elif dates := _as_dates(annotation, place.resolve):
            shape = replace(cast(Leaf, self._shape(place, dates)), is_timestamp=True)
        elif annotation is not Any:
            shape = self._shape(place, annotation)
        elif default is _EMPTY or type(default) in (*TYPE_DOMAINS, type(None)):
            shape = self._inferred_shape(place, {type(default)} - {type})
        else:
            declared = read_scalar_annotation(type(default), lambda text: Any)
            why = "it has no annotation, and the type of its default is not supported"
            shape = Leaf(name, span, declared and declared.domain, DomainSource.DEFAULT, why_none=why)
        if name in self.overrides and (
            isinstance(shape, OptionalShape) or (isinstance(shape, RecordShape) and shape.only_on_request)
        ):
            shape = Leaf(name, span, None)  # the user says that it is a single value
        return self._with_default(shape, default, span, parameter.kind is not parameter.POSITIONAL_ONLY)

    def _split_keywords(
        self,
        function: types.FunctionType,
        listed: list[inspect.Parameter],
        instance: _Place | None = None,
        is_wrapper: bool = False,
    ) -> tuple[list[inspect.Parameter], dict[str, Shape]]:
        """Return the parameters without `**kwargs`, and the shape of each keyword that is read from it.

        If its keywords cannot be listed, `**kwargs` stays among the parameters.
        """
        if not listed or listed[-1].kind is not inspect.Parameter.VAR_KEYWORD:
            return listed, {}
        source, node = self.index.find(function.__code__, function.__globals__)
        found = keywords_read(source, node, listed[-1].name, is_wrapper)
        if not found or not found.keys().isdisjoint(p.name for p in real_parameters(function)):
            return listed, {}

        def find_uses(reads: list[ast.expr], follows_copies: bool) -> tuple[set[type], UseFinder]:
            uses = UseFinder(self.index, source, function.__globals__, True)
            return {hint for read in reads for hint in uses.of(read)}, uses

        shapes, resolve = {}, self._resolvers.of_function(function)
        for key, (reads, default, is_optional) in found.items():
            search, span = functools.partial(find_uses, reads), source.span(reads[0] if reads else node)
            names = (f"{instance.name}.{key}", f"{instance.pattern}.{key}") if instance else (key, key)
            shape = self._inferred_shape(_Place(*names, span, resolve, search), {type(default)} - {type})
            if is_optional:
                shapes[key] = _with_alternative(Absence.absent, shape, span)
            else:
                shapes[key] = self._with_default(shape, default, span)
        return listed[:-1], shapes

    def _column_type(self, function: types.FunctionType, name: str) -> str:
        """Return "ndarray" or "Series" if the parameter has an entry for each person, and otherwise "".

        That is taken to be so if the secret is itself such a parameter. Any other Series is a row.
        """
        if self.words.get(name) == "column":
            return "Series"
        resolve, hints = self._resolvers.of_function(function), annotations_of(function)

        def type_of(parameter: str) -> str:
            try:
                hint = unwrap_annotation(hints.get(parameter, Any), resolve)
            except VerifairError:
                if "Series" in str(hints[parameter]):  # pandas is imported only once an error asks for it
                    raise
                return ""
            cls = get_origin(hint) or hint
            library = str(getattr(cls, "__module__", "")).partition(".")[0]
            return _COLUMN_TYPES.get((library, getattr(cls, "__name__", "")), "")

        return type_of(name) if any(map(type_of, self.secrets)) and name not in self.words else ""

    def _with_default(self, shape: Shape, default: Any, span: Span, can_be_left_out: bool = True) -> Shape:
        """Return the shape of a parameter or field, given its default.

        A container or object with a default keeps it, and yields no inputs, unless the user names a part of
        it.
        """
        if default is _EMPTY:
            return shape
        if can_be_left_out and self.words.get(shape.name) == "default":
            return Leaf(shape.name, span, None, has_default=True)
        only_on_request = (isinstance(shape, RecordShape) and shape.only_on_request) or (
            isinstance(shape, OptionalShape) and "." not in shape.name
        )
        if can_be_left_out and only_on_request and not self._is_named(shape):
            shape = Leaf(shape.name, span, None, why_none="it is a container or object")
        elif can_be_left_out and "." in shape.name:
            shape = self._unless_unreadable(shape, span)
        return replace(_with_default_in_domain(shape, default), has_default=can_be_left_out)

    def _is_named(self, shape: Shape) -> bool:
        """Return whether `--domain` or `--secret` names a part of the shape."""
        parts = [part.name for part in walk_shape(shape)][1:]
        return any(
            name.startswith(f"{shape.name}.")
            or (name not in self.overrides and "." in shape.name and matching_names(name, parts))
            for name in (*self.overrides, *self.secrets)
        )

    def _unless_unreadable(self, shape: Shape, span: Span) -> Shape:
        """Return the shape of an optional field, or a leaf with no domain if some part of it has none."""
        lacks_a_domain = any(
            isinstance(part, Leaf) and not (part.domain or part.has_default) for part in walk_shape(shape)
        )
        is_kept = isinstance(shape, Leaf) or not lacks_a_domain or self._is_named(shape)
        return shape if is_kept else Leaf(shape.name, span, None, why_none="one of its fields has no domain")

    def _inferred_shape(self, place: _Place, more: set[type] | None = None, is_cell: bool = False) -> Shape:
        """Return the shape of an unannotated input, from its uses and from what earlier runs have shown.

        `more` are further hints, such as the type of its default. A cell of a pandas row is never a
        container.
        """
        hints = place.find_uses("." in place.name)[0]
        if hints.isdisjoint((*SCALARS, *CONTAINERS)):
            hints = place.find_uses(True)[0]
        hints, shown = hints | (more or set()), self.inferred.uses[place.name]
        kind = next((kind for kind in CONTAINERS if kind in hints | shown), None)
        if is_cell := is_cell or place.name.rpartition(".")[0] in self.inferred.flat:
            kind, hints, shown = None, hints - set(CONTAINERS), shown - set(CONTAINERS)
        if self.words.get(place.name) in ("Series", "DataFrame"):
            kind = dict
        is_list = kind is list or self._stated_length(place.name) is not None
        if (is_list := is_list or (not is_cell and self._has_length_column(place.name))) or kind:
            if is_list:
                whole = self._list_shape(place, (list, tuple), Any, None)
            elif kind is object and (cls := self._only_class_that_fits(place)):
                whole = self._shape(place, cls)
                self.inferred.classes[place.name] = cls
            else:
                whole = self._row_shape(place, Row if kind is object else dict, Any, forms.ANY_ROW_FORM)
            self.inferred.containers.add(place.name)
            return _with_alternative(None, whole, place.span) if type(None) in hints | shown else whole
        if types.FunctionType in hints:
            return place.without_domain("the code calls it, and an input cannot be a function")
        has_hints = not hints.isdisjoint(SCALARS[:3])
        return Leaf(
            place.name,
            place.span,
            scalar_domain(hints, shown),
            DomainSource.USE,
            has_hints=has_hints or bool in hints or bool(shown),
            pattern=place.pattern,
            is_sure=has_hints,
            spellings=place.find_uses(False)[1].spellings() if self.rows and str in hints else (),
        )

    def _only_class_that_fits(self, place: _Place) -> type | None:
        """Return the one class that has all that is used of an object, if that is a method or private."""
        used, uses = {str(key) for key in self.inferred.keys[place.name]}, place.find_uses(True)[1]
        defined = {
            each for each in uses.namespace.values() if type(each) is type and classes.is_plain_class(each)
        }
        fitting = [cls for cls in defined if used <= records.attribute_names(cls)]
        if len(fitting) != 1:
            return None
        is_own = (
            name.startswith("_") or inspect.isfunction(classes.lookup(fitting[0], name)) for name in used
        )
        return fitting[0] if any(is_own) else None

    def _row_shape(self, place: _Place, cls: type, hint: object, usual: tuple[RowForm, ...]) -> Shape:
        """Return the shape of a row, with the keys that runs have asked for or that `--domain` names."""
        if place.name.count(".") >= _MAX_RECORD_DEPTH:
            return place.without_domain("it is nested too deeply")
        keys = self.inferred.keys[place.name]
        for given in self.overrides:  # the user may name a key that is never read
            row, _, key = given.rpartition(".")
            if row == place.name and key not in map(str, keys):
                keys[int(key) if key.isdecimal() else key] = False
        fields, stated = {}, words.stated_forms(place.name, self.words.get(place.name), usual)
        # Code that tests the truth of a row expects an empty one. A row that holds the secret is never empty.
        may_be_empty = OTHER_KEY in keys and not any(
            matching_names(s, [f"{place.name}.{key}" for key in keys]) for s in self.secrets
        )
        for key, is_optional in keys.items():
            inner = place.inside(key, self._key_search(f"{place.name}.{key}", key))
            if RowForm.PLAIN in stated:
                shape = self._shape(inner, hint)
            else:
                shape = self._inferred_shape(inner, is_cell=True)
            if key == OTHER_KEY:
                shape = Leaf(inner.name, place.span, listing([True]), DomainSource.OPTIONAL)
            if is_optional or may_be_empty:
                shape = _with_alternative(Absence.absent, shape, place.span)
            fields[key] = shape
        return RecordShape(place.name, cls, fields, forms=stated, only_on_request=True)

    def _key_search(self, name: str, key: object) -> UseSearch:
        """Return the function that finds a key's uses, starting from where runs have read it."""

        def find_uses(follows_copies: bool) -> tuple[set[type], UseFinder]:
            hints: set[type] = set()
            uses = UseFinder(self.index, Source("", ""), {}, True)
            for node, scope in self.inferred.sites[name]:
                uses = UseFinder(self.index, scope.source, scope.globals, True)
                hints.update(uses.of_key(key))
                if not isinstance(node, ast.Call) or getattr(node.func, "attr", "") == "get":
                    hints.update(uses.of(node))
            return hints, uses

        return find_uses

    def _stated_length(self, name: str) -> Domain | None:
        """Return the lengths that `--domain NAME.length=SPEC` gives to a list, if it gives any."""
        for stated, override in self.overrides.items():
            if stated.endswith(".length") and matching_names(stated, [f"{name}.length"]):
                return override(None)
        return None

    def _has_length_column(self, name: str) -> bool:
        """Return whether the data holds a list under this name."""
        column = self.rows.find(f"{name}.length") if self.rows else None
        return column is not None and column.endswith(".length")

    def _list_shape(
        self, place: _Place, usual: tuple[type, ...], item: object, lengths: Interval | None
    ) -> Shape:
        """Return the shape of a list: an input for its length, and an item for each possible index."""
        stated, source = self._stated_length(place.name), DomainSource.ANNOTATION
        domain = stated or (Domain((lengths,)) if lengths else None)
        if domain is None and self._has_length_column(place.name):
            assert self.rows is not None
            domain = self.rows.domain(f"{place.name}.length", TYPE_DOMAINS[int])
            source = DomainSource.DATA
        if domain is None:
            hint = f"state its length, as in --domain {place.name}.length=0..3, or annotate it with `MaxLen`"
            return replace(place.without_domain("it is a list of any length", hint), is_list=True)
        ends: list[Any] = []
        for part in domain.parts:
            ends += part.ends if isinstance(part, Interval) else getattr(part, "values", [None])
        if not all(type(end) is int and 0 <= end <= MAX_LIST_LENGTH for end in ends):
            message = f"the length of `{place.name}` must be a whole number from 0 to {MAX_LIST_LENGTH}"
            hint = f"give a range within that, as in --domain {place.name}.length=0..3"
            raise VerifairError("too-large", message, hint, place.span)

        def find_uses(index: int, follows_copies: bool) -> tuple[set[type], UseFinder]:
            uses = place.find_uses(True)[1]
            return set(uses.of_item(index)), uses

        length = Leaf(f"{place.name}.length", place.span, domain, source)
        kinds = words.stated_forms(place.name, self.words.get(place.name), usual)
        items = (place.inside(index, functools.partial(find_uses, index), True) for index in range(max(ends)))
        return SequenceShape(place.name, kinds, length, tuple(self._shape(each, item) for each in items))

    def _shape(self, place: _Place, hint: object) -> Shape:
        """Return the shape that an annotation describes."""
        name, _, span, resolve, _ = place
        try:
            hint = unwrap_annotation(hint, resolve)
            if hint is Any or hint is object:
                return self._inferred_shape(place)
            if declared := read_scalar_annotation(hint, resolve):
                return Leaf(name, span, declared.domain, checks=declared.checks, pattern=place.pattern)
            if inner := records.without_none(hint, resolve):
                return _with_alternative(None, self._shape(place, inner), span)
            sequence, row = records.sequence_of(hint, resolve), records.row_of(hint, resolve)
            record = records.record_of(hint, resolve)
        except VerifairError as error:
            return place.without_domain(f"its annotation cannot be read: {error.message}")
        if sequence:
            return self._list_shape(place, *sequence)
        if row:
            return self._row_shape(place, dict, *row)
        if record is None or name.count(".") >= _MAX_RECORD_DEPTH:
            return place.without_domain(f"its type `{inspect.formatannotation(hint)}` is not supported")
        if record.fields is None:
            return self._instance_shape(place, record.cls)
        fields = {}
        for key, field in record.fields.items():
            inside = place.inside(field.name, self._attribute_search(place, field.name))
            own = record.declared_in and self._resolvers.of_field(record.declared_in, field.name, field.hint)
            shape = self._shape(inside._replace(resolve=own or resolve), field.hint)
            domain = shape.domain if isinstance(shape, Leaf) and field.is_like_default else None
            if field.is_optional and not (domain and _is_constant(field.default) and field.default in domain):
                fields[key] = _with_alternative(Absence.absent, self._unless_unreadable(shape, span), span)
            else:
                fields[key] = self._with_default(shape, field.default, span)
        return RecordShape(name, record.cls, fields)

    def _attribute_search(self, place: _Place, name: str) -> UseSearch:
        def find_uses(follows_copies: bool) -> tuple[set[type], UseFinder]:
            uses = place.find_uses(True)[1]
            uses.seen, uses.items = set(), []
            return set(uses.of_key(name)), uses

        return find_uses

    def _instance_shape(self, place: _Place, cls: type) -> Shape:
        """Return the shape of an instance of a plain class, from the parameters of its `__init__`."""
        initializer = classes.lookup(cls, "__init__")
        listed = [] if initializer is object.__init__ else real_parameters(initializer)[1:]
        listed, spread = self._split_keywords(initializer, listed, place)
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in listed):
            hint = f"check a function that takes the inputs and builds the `{cls.__name__}` from them"
            why = f"`{cls.__name__}` takes *args, **kwargs or positional-only arguments"
            return place.without_domain(why, hint)
        fields = {p.name: self._parameter(initializer, p, instance=place) for p in listed}
        return RecordShape(place.name, cls, fields | spread, only_on_request=True)


def _cell_type(hint: Any, span: Span) -> type | None:
    """Return Python's type for the cells of an annotation such as `NDArray[np.bool_]`, if it names one."""
    while arguments := get_args(hint):
        hint = arguments[-1]
    if hint in (bool, int, float, str):
        return cast(type, hint)
    name = getattr(hint, "__name__", "") if getattr(hint, "__module__", "") == "numpy" else ""
    if name in _NUMPY_CELLS or not name:
        return _NUMPY_CELLS.get(name)
    error = unsupported(  # it overflows or rounds where the usual types do not
        f"a parameter that is an array of `{name}`",
        f"check a function that takes int64 or float64, and passes on `values.astype(np.{name})`",
    )
    error.span = span
    raise error


def _with_alternative(value: object, shape: Shape, span: Span) -> Shape:
    """Return the shape with one more possible value: None, or the marker of an absent key."""
    if isinstance(shape, OptionalShape):
        return replace(shape, given=cast(Leaf, _with_alternative(value, shape.given, span)))
    if not isinstance(shape, Leaf):
        given = Leaf(f"{shape.name}.given", span, listing([True, value]), DomainSource.OPTIONAL)
        return OptionalShape(shape.name, given, shape)
    if shape.domain:
        return replace(shape, domain=shape.domain | listing([value]))
    return replace(shape, has_default=shape.has_default or value is Absence.absent)


def _as_dates(annotation: object, resolve: Callable[[str], Any]) -> Any:
    """Return `date` for an annotation of pandas' `Timestamp`, as optional as that is. Otherwise None."""
    if "Timestamp" not in str(annotation):
        return None
    hint = unwrap_annotation(annotation, resolve)
    members = set(get_args(hint) if get_origin(hint) in (Union, types.UnionType) else [hint])
    if members - {type(None)} != {getattr(sys.modules.get("pandas"), "Timestamp", None)}:
        return None
    return date | None if type(None) in members else date


def _is_constant(default: object) -> bool:
    return type(default) in (*TYPE_DOMAINS, type(None), Decimal, date) or isinstance(default, enum.Enum)


def _with_default_in_domain(shape: Shape, default: Any) -> Shape:
    """Return the shape with its default in its domain, as `limit: int = None` needs."""
    if not (isinstance(shape, Leaf) and shape.domain and _is_constant(default)):
        return shape
    as_float = type(default) is int and abs(default) < 2**53 and float(default) in shape.domain
    domain = shape.domain if as_float or default in shape.domain else shape.domain | listing([default])
    return replace(shape, domain=domain, default=(default,))
