"""The call contract of a Python function: how its arguments are made of named inputs.

A frontend works the contract out. The translation and the runner then each build the arguments from it, with
no code in common, so that a wrong idea in one of them does not confirm itself.
"""

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from verifair.ir.program.domains import Domain
from verifair.ir.program.inputs import DomainSource
from verifair.runtime.errors import Span


class Row:
    """The class of an argument that has no declared type, and whose attributes the code reads."""


class RowForm(enum.Enum):
    """The type of object that a caller passes for a row. Each value is how a result describes it."""

    PLAIN = "a dict or an object"
    SERIES = "a pandas Series of NumPy numbers"  # as `iloc` gives it, or `apply` on a frame of one type
    FLOAT_SERIES = "a pandas Series of floats"  # as `apply` gives it, if some column has fractions
    OBJECT_SERIES = "a pandas Series of Python numbers"  # as `apply` gives it, if some column has text
    FRAME = "a pandas data frame"

    @property
    def has_numpy_cells(self) -> bool:
        return self in (RowForm.SERIES, RowForm.FLOAT_SERIES, RowForm.FRAME)


@dataclass(frozen=True)
class Leaf:
    """A parameter or field that holds a single input. If it has no domain, `why_none` gives the reason."""

    name: str
    span: Span
    domain: Domain | None
    source: DomainSource = DomainSource.ANNOTATION
    checks: tuple[object, ...] = ()  # the constraints of its annotation that a domain cannot express
    has_default: bool = False  # whether the call may leave it out
    default: tuple[object, ...] = ()  # empty, or the default alone if that is in the domain
    has_hints: bool = True  # whether anything in the source suggests the domain
    is_sure: bool = True  # whether the hints are more than a truth test, such as `if x`
    pattern: str = ""  # its name, with `*` for each place in a list
    has_text: bool = False  # for a column, of a frame too, whether it holds text in some rows
    why_none: str = ""
    spellings: tuple[str, ...] = ()  # texts that differ only in case, and that the code names apart
    is_list: bool = False  # whether it stands for a list of unknown length
    hint: str | None = None  # tells the user how to give it a domain
    is_text: bool = False  # whether a number is sent as its text, as in a web form
    column_type: str = ""  # "ndarray" or "Series", if it is passed in one that has an entry for each person
    is_numpy: bool = False  # whether a number is passed as NumPy's, as one that is taken from an array is
    is_timestamp: bool = False  # whether a date is passed as pandas' `Timestamp`
    nullable_dtype: Any = None  # for a column or a row's cell, pandas' dtype in which a gap is `pd.NA`
    # For a column, any other dtype that its values do not imply: categories, timestamps, floats that are
    # whole, or objects among which a gap is None.
    stored_dtype: Any = None

    @property
    def column_dtype(self) -> Any:
        """The dtype in which the data stores the column, or None if its values imply that."""
        return self.stored_dtype if self.nullable_dtype is None else self.nullable_dtype


@dataclass(frozen=True)
class RecordShape:
    """A record, which is built by calling its class with the fields.

    A row is a record with no declared fields. They are found from the keys and attributes that the code
    reads.
    """

    name: str
    cls: type
    fields: dict[Any, "Shape"]
    has_default: bool = False
    forms: tuple[RowForm, ...] = ()  # for a row, those that callers may use; the first is this contract's
    only_on_request: bool = False  # it keeps its default unless the user names one of its fields

    @property
    def is_open(self) -> bool:
        """Whether this is a row, to which the translation may still add fields."""
        return bool(self.forms)

    @property
    def form(self) -> RowForm:
        return self.forms[0] if self.forms else RowForm.PLAIN


@dataclass(frozen=True)
class SequenceShape:
    """A list, tuple or iterator that holds the first `length` of `items`."""

    name: str
    classes: tuple[type, ...]  # those that callers may use; the first is this contract's
    length: Leaf
    items: tuple["Shape", ...]
    has_default: bool = False


@dataclass(frozen=True)
class OptionalShape:
    """A record or list that may be None or absent.

    The input `given` is True where the value is there. Otherwise it is what is passed instead.
    """

    name: str
    given: Leaf
    shape: "Shape"
    has_default: bool = False


Shape: TypeAlias = Leaf | RecordShape | SequenceShape | OptionalShape


def walk_shape(shape: Shape) -> Iterator[Shape]:
    """Yield the shape and every shape inside it."""
    yield shape
    if isinstance(shape, RecordShape):
        parts = tuple(shape.fields.values())
    elif isinstance(shape, SequenceShape):
        parts = (shape.length, *shape.items)
    else:
        parts = (shape.given, shape.shape) if isinstance(shape, OptionalShape) else ()
    for part in parts:
        yield from walk_shape(part)


@dataclass(frozen=True)
class Contract:
    """How to call a function: the shape of each parameter, and which are passed by position."""

    shapes: dict[str, Shape]
    positional: int  # how many of the first parameters cannot be passed by name
    in_order: tuple[str, ...]  # the parameters that can be passed by position
    wrapped: bool  # whether the function is behind a wrapper that takes `*args` and `**kwargs`
    span: Span
    # For a function that returns None and changes a frame: that parameter, and the columns it writes.
    changed_frame: tuple[str, tuple[str, ...]] | None = None
    has_called_inputs: bool = False  # whether running the code may show more inputs, such as widgets

    def parts(self) -> list[Shape]:
        """Return the shapes of all parameters, and every shape inside them."""
        return [part for shape in self.shapes.values() for part in walk_shape(shape)]

    def leaves(self) -> list[Leaf]:
        return [part for part in self.parts() if isinstance(part, Leaf)]

    def open_records(self) -> list[RecordShape]:
        """Return the rows, whose fields are found from how the code uses them."""
        return [part for part in self.parts() if isinstance(part, RecordShape) and part.is_open]

    @functools.cached_property
    def has_columns(self) -> bool:
        """Whether the function takes many people at once, in a frame or in columns."""
        has_frame = any(row.form is RowForm.FRAME for row in self.open_records())
        return has_frame or any(leaf.column_type for leaf in self.leaves())

    def cell_forms(self) -> dict[str, RowForm]:
        """Return the name of each field of a row, with the form of that row."""
        columns = {leaf.name: RowForm.FRAME for leaf in self.leaves() if leaf.column_type}
        return columns | {part.name: row.form for row in self.open_records() for part in row.fields.values()}


def with_shapes(contract: Contract, change: Callable[[Shape], Shape]) -> Contract:
    """Return the contract with `change` applied to every shape, the innermost first."""

    def changed(shape: Shape) -> Shape:
        if isinstance(shape, RecordShape):
            shape = replace(shape, fields={key: changed(part) for key, part in shape.fields.items()})
        elif isinstance(shape, SequenceShape):
            shape = replace(shape, items=tuple(map(changed, shape.items)))
        elif isinstance(shape, OptionalShape):
            shape = replace(shape, shape=changed(shape.shape))
        return change(shape)

    return replace(contract, shapes={name: changed(each) for name, each in contract.shapes.items()})
