"""The `.str` methods of a column. Each applies Python's own method to a cell, and keeps a missing one."""

import functools
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from verifair.ir.terms.limits import FEW_VALUES
from verifair.ir.terms.term import Term, possible_values
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    NotConstant,
    Value,
    alternatives,
    constant,
    is_atom,
    is_constant,
    options_of,
)
from verifair.runtime.errors import unsupported
from verifair.semantics import operators
from verifair.semantics.boxed_types import each_unboxed
from verifair.semantics.pure import Pure, call_pure
from verifair_python.library.pandas import cells, conversions, kept_cells, methods, nullable
from verifair_python.library.pandas.cells import Looseness
from verifair_python.library.pandas.columns import Column, computed, new_series
from verifair_python.library.pandas.methods import OF_COLUMNS, Members
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import Foreign, Keywords, ModeledMethod, Slice, held
from verifair_python.objects.run import Run

_OF_TEXT = Members()
_SAME_AS_PYTHON = (
    "lower",
    "upper",
    "casefold",
    "title",
    "capitalize",
    "swapcase",
    "strip",
    "lstrip",
    "rstrip",
)
_TESTS = ("isalnum", "isalpha", "isdigit", "isnumeric", "isdecimal", "isspace", "islower", "isupper")


@dataclass
class _Text(Foreign):
    column: Column


@OF_COLUMNS.property("str")
def _text(run: Run, value: Value) -> Value:
    if nullable.is_nullable(value):
        column: Column = held(value).read(only_moves=True)
        if nullable.masked(run, column).present.sort is not str:
            run.machine.throw(AttributeError)
        return Atom(_Text(column))
    column = held(value).read()
    run.guesses.used_as(each_unboxed(run.machine, column.cell), str)
    if str not in cells.sorts_in(column.cell) and column.looseness < Looseness.OBJECTS:
        if not all(map(cells.number_in, options_of(column.cell))):
            raise unsupported("`.str` on a column without text", "convert it first, with `astype(str)`")
        run.machine.throw(AttributeError)
    return Atom(_Text(column))


def _on_text(run: Run, column: Column, body: Callable[[Term], Value], gap: Value | None = NONE) -> Value:
    """Return the column of `body` on each text. A missing cell gives `gap`, or stays as it is by default."""
    if kept_cells.kept_in(column.cell):
        return _on_nullable_text(run, column, body, gap)

    def apply(cell: Value) -> Value:
        if operators.is_text(cell):
            return body(operators.as_term(cell))
        is_of_floats = column.index.is_alone and not column.looseness and cells.number_in(cell) is not None
        if gap is None or is_of_floats or not cells.is_gap(cell):
            run.machine.give_up(
                "`.str` on a cell without text gives what its column's dtype decides; pass `na=False`"
            )
        return cell if gap is NONE else gap

    result = computed(run, column, lambda: run.machine.cases(column.cell, apply))
    if str in cells.sorts_in(result.cell) and len(options_of(result.cell)) > 1:
        result = result.changed(least_looseness=Looseness.OBJECTS)
    return new_series(run, result)


def _on_nullable_text(run: Run, column: Column, body: Callable[[Term], Value], gap: Value | None) -> Value:
    """Return what `_on_text` does for a column of `string`. The result has a nullable dtype too."""
    terms, (text, missing) = run.terms, nullable.masked(run, column)
    filler = gap if isinstance(gap, Term) else cells.nan(terms)
    cell = computed(run, column, lambda: run.machine.branch(missing, lambda: filler, lambda: body(text))).cell
    names = [name for name, sort in nullable.DTYPES.items() if cells.sorts_in(cell) == {sort}]
    if not names:
        raise kept_cells.nullable_refusal("`.str` where every cell is missing")
    return new_series(run, Column(column.index, nullable.input_cell(run, cell, names[0]), name=column.name))


def _python_method(name: str, gap: Value | None = NONE) -> Callable[..., Value]:
    def model(run: Run, column: Column, /, *args: Value) -> Value:
        return _on_text(run, column, lambda text: run.call(run.get_attribute(text, name), args), gap)

    return model


def _affix_test(name: str) -> Callable[..., Value]:
    def model(run: Run, column: Column, /, pat: Value, na: Value | None = None) -> Value:
        return _python_method(name, _if_missing(na))(run, column, pat)

    return model


def _if_missing(na: Value | None) -> Value | None:
    methods.option(na, False, True)
    return na


_OF_TEXT.methods |= {
    name: _python_method(name) for name in (*_SAME_AS_PYTHON, "removeprefix", "removesuffix")
}
_OF_TEXT.methods |= {name: _python_method(name, None) for name in _TESTS}
_OF_TEXT.methods |= {name: _affix_test(name) for name in ("startswith", "endswith")}
_OF_TEXT.method("len")(lambda run, column, /: _on_text(run, column, lambda text: run.call(Atom(len), [text])))


def _pattern(pat: Value, is_regex: bool, case: Value | None) -> re.Pattern[str]:
    text = methods.option(pat, None)
    try:
        return re.compile(
            text if is_regex else re.escape(text), 0 if methods.option(case, True, False) else re.I
        )
    except (re.error, TypeError):
        raise unsupported("this pattern for `.str`", "pass a valid regular expression as a string") from None


def _search(name: str) -> Callable[..., Value]:
    def model(
        run: Run,
        column: Column,
        /,
        pat: Value,
        case: Value | None = None,
        *,
        na: Value | None = None,
        regex: Value | None = None,
    ) -> Value:
        is_regex = methods.option(regex, True, False)
        pattern, literal = _pattern(pat, is_regex, case), methods.option(pat, None)

        def found(text: str) -> bool:
            return bool(getattr(pattern, name)(text)) if is_regex else literal.upper() in text.upper()

        def body(text: Term) -> Value:
            if (
                name == "search"
                and not pattern.flags & re.I
                and (not is_regex or re.escape(literal) == literal)
            ):
                return run.compare("in", pat, text)
            label = f"str.{name} {pattern.pattern!r} {pattern.flags} {is_regex}"
            return call_pure(
                run.machine, Pure(label, found, bool, (), samples=tuple(literal.split("|"))), [text]
            )

        return _on_text(run, column, body, _if_missing(na))

    return model


_OF_TEXT.methods |= {
    "contains": _search("search"),
    "match": _search("match"),
    "fullmatch": _search("fullmatch"),
}


@_OF_TEXT.method("replace")
def _replace(run: Run, column: Column, /, pat: Value, repl: Value, *, regex: Value | None = None) -> Value:
    if not methods.option(regex, False, True):
        return _python_method("replace")(run, column, pat, repl)
    pattern, new = _pattern(pat, True, None), methods.option(repl, None)
    if not isinstance(new, str) or "\\" in new:
        raise unsupported("a replacement that is not plain text", "use a string without backslashes")
    pure = Pure(f"str.replace {pattern.pattern!r} {new!r}", lambda text: pattern.sub(new, text), str, ())
    return _on_text(run, column, lambda text: call_pure(run.machine, pure, [text]))


@_OF_TEXT.method("count")
def _count(run: Run, column: Column, /, pat: Value) -> Value:
    if not re.fullmatch("[A-Za-z0-9 ,;_-]+", str(methods.option(pat, None))):
        raise unsupported("`.str.count` of a pattern", "count plain text")
    return _python_method("count")(run, column, pat)


@_OF_TEXT.method("extract")
def _extract(run: Run, column: Column, /, pat: Value, *, expand: Value | None = None) -> Value:
    """Return the first match of the pattern's one group, for text whose values can be listed."""
    pattern = _pattern(pat, True, None)
    if pattern.groups != 1 or pattern.groupindex or methods.option(expand, True, False):
        raise unsupported("`.str.extract` into a frame", "use one group, and `expand=False`")

    def group(text: str) -> Value:
        found = match[1] if (match := pattern.search(text)) else None
        if found == "":
            run.machine.give_up("a group can be empty, which pandas may take for missing")
        return cells.nan(run.terms) if found is None else run.terms.const(found)

    return _on_text(run, column, lambda text: conversions.on_few_texts(run, "`.str.extract`", text, group))


@dataclass
class _Split(Foreign):
    """The parts of each text, of which one can be taken with `.str[0]` or `.str.get(0)`."""

    column: Column
    separator: str | None
    is_accessor: bool = False


@_OF_TEXT.method("split")
def _split(run: Run, column: Column, /, pat: Value = NONE) -> Value:
    separator = methods.option(pat, None)
    if separator is not None and not (isinstance(separator, str) and len(separator) == 1):
        raise unsupported("`.str.split` at a pattern", "split at one character")
    return Atom(_Split(column, separator))


@handles(_Split)
class _SplitHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value | None:
        split: _Split = held(value)
        if split.is_accessor:
            get = ModeledMethod(name, lambda run, i, /: run.get_item(value, i))
            return Atom(get) if name == "get" else None
        return Atom(_Split(split.column, split.separator, True)) if name == "str" else None

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        split: _Split = held(value)
        if not (split.is_accessor and is_constant(key, int)):
            return None

        def part(text: str) -> Value:
            parts = text.split(split.separator)
            is_there = -len(parts) <= key.value < len(parts)
            return run.terms.const(parts[key.value]) if is_there else cells.nan(run.terms)

        return _on_text(
            run, split.column, lambda text: conversions.on_few_texts(run, "`.str.split`", text, part)
        )


@_OF_TEXT.method("slice")
def _slice(run: Run, column: Column, /, start: Value = NONE, stop: Value = NONE) -> Value:
    ends = [methods.option(each, None) for each in (start, stop)]
    if not all(end is None or type(end) is int for end in ends):
        run.machine.throw(TypeError)
    pure = Pure(f"str.slice {ends}", lambda text: text[slice(*ends)], str, ())
    return _on_text(run, column, lambda text: call_pure(run.machine, pure, [text]))


@_OF_TEXT.method("get")
def _get(run: Run, column: Column, /, i: Value) -> Value:
    def body(text: Term) -> Value:
        size = run.call(Atom(len), [text])
        is_inside = run.terms.and_(run.compare("<", i, size), run.compare(">=", i, run.unary("-", size)))
        return run.machine.branch(is_inside, lambda: run.get_item(text, i), lambda: cells.nan(run.terms))

    return _on_text(run, column, body)


def _check_arrow_agrees(run: Run, column: Column, name: str, args: list[Value], keywords: Keywords) -> None:
    """Give up on each text for which the method gives something else if Arrow stores the column.

    pandas 3 stores text so where it can. Arrow has its own rules for case and for patterns.
    """
    is_nullable = bool(kept_cells.kept_in(column.cell))
    if not ((cells.is_pandas_3() or is_nullable) and find_spec("pyarrow")):
        return
    try:
        given, named = [constant(each) for each in args], {k: constant(v) for k, v in keywords.items()}
    except NotConstant:
        return
    cell = nullable.masked(run, column).present if is_nullable else column.cell
    for guard, option in alternatives(run.terms, cell):
        if not operators.is_text(option):
            continue
        text = operators.as_term(option)
        # On free text the method is opaque to the solvers, so a proof covers either library's rules.
        texts = tuple(each for each in possible_values(text, 32 * FEW_VALUES) or () if isinstance(each, str))
        differing = _where_arrow_differs(texts, name, tuple(given), tuple(named.items()))
        is_one = run.terms.or_(*(run.terms.eq(text, run.terms.const(each)) for each in differing))
        reason = f"`.str.{name}` can give something else if Arrow stores the text; use `apply`"
        run.machine.give_up_if(run.terms.and_(column.index.kept, guard, is_one), reason)


@functools.lru_cache(maxsize=256)
def _where_arrow_differs(
    texts: tuple[str, ...], name: str, args: tuple[Any, ...], named: tuple[tuple[str, Any], ...]
) -> list[str]:
    def results(dtype: object) -> list[str]:
        made = getattr(cells.pandas().Series(texts, dtype=dtype).str, name)(*args, **dict(named))
        return [repr(each) for each in made.astype(object).where(made.notna(), None).tolist()]

    try:
        with warnings.catch_warnings(action="ignore"):
            pairs = zip(texts, results("string[python]"), results("string[pyarrow]"), strict=True)
    except (TypeError, ValueError):  # the call then raises whatever the rows hold
        return []
    return [text for text, one, other in pairs if one != other]


@handles(_Text)
class _TextHandler(TypeHandler):
    def attribute(self, run: Run, value: Value, name: str) -> Value:
        if name not in _OF_TEXT.methods:
            raise unsupported(f"`.str.{name}`", "use `apply` with a function of one text")

        def call(args: list[Value], keywords: Keywords) -> Value:
            result = _OF_TEXT.call(run, name, held(value).column, args, keywords)
            _check_arrow_agrees(run, held(value).column, name, args, keywords)
            return result

        return methods.bound(name, call)

    def item(self, run: Run, value: Value, key: Value) -> Value | None:
        if not (part := held(key, Slice)):
            return _get(run, held(value).column, key)
        return _slice(run, held(value).column, part.start, part.stop) if is_atom(part.step, None) else None
