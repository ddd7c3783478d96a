"""Models of numba's `jit`, `njit` and `vectorize`.

Compiled code is not Python: integers wrap at 64 bits, a variable has one type on all paths, indexes are not
checked, and `math.log(0)` does not raise. The two agree as long as every integer is exact in a double, no
value is NaN, nothing raises, and only a few plain operations are used. So the body is read as Python, any
other operation is refused, and any other input is given up. numba itself says what type the result has.
"""

import ast
import functools
import importlib
import inspect
import math
import re
import types
from collections import ChainMap
from collections.abc import Callable
from typing import Any, NoReturn

from verifair.ir.terms.term import Term
from verifair.ir.values.boxed import is_numpy
from verifair.ir.values.symbolic import (
    NONE,
    Atom,
    Items,
    Record,
    Value,
    is_atom,
    is_constant,
    items,
    members_of,
)
from verifair.runtime.errors import VerifairError, first_line, unsupported
from verifair.runtime.host import muted
from verifair.runtime.notes import Assumption
from verifair.semantics import numbers
from verifair.semantics.boxed_types import unboxed
from verifair_python.library.numba import python_function
from verifair_python.library.numpy import arrays, dtypes
from verifair_python.library.numpy.broadcasting import broadcast
from verifair_python.objects import raising
from verifair_python.objects.handlers import TypeHandler, handles
from verifair_python.objects.kinds import (
    Function,
    IntegerRange,
    Keywords,
    ModeledMethod,
    Scope,
    Unmodeled,
    held,
)
from verifair_python.objects.registry import Model, register_models
from verifair_python.objects.run import Run

_EXACT_IN_A_DOUBLE = 2**53
_DTYPES = ("bool", "int64", "float64")
_TYPE = r"(?:float64|f8|double|int64|i8|boolean|bool_|bool|b1)"
_SIGNATURE = re.compile(rf"{_TYPE}?\((?:{_TYPE},?)*\)")  # numba evaluates the text, so nothing else is let by
_HARMLESS_OPTIONS = ("nopython", "nogil", "cache", "error_model", "boundscheck", "inline")
_ALIKE = (abs, min, max, int, float, bool, len, range)
_ALIKE_IN_MATH = (math.sqrt, math.exp, math.log, math.floor, math.ceil, math.fabs, math.isnan, math.isinf)
_HINT = "check the function without its decorator, if callers may do without it"


def _decorator(name: str) -> Model:
    """Return the model of a decorator. CPython makes the real object when it runs the statement."""

    def decorate(run: Run, function: Value, /) -> Value:
        if not (run.heap.vetting and not run.stack and held(function, (Function, types.FunctionType))):
            raise unsupported(f"`numba.{name}` anywhere but on a top-level function")
        return Atom(Unmodeled())

    def model(run: Run, first: Value = NONE, /, **options: Value) -> Value:
        for option, value in options.items():
            if option not in _HARMLESS_OPTIONS and not (is_constant(value, bool) and not value.value):
                raise unsupported(f"numba's option `{option}`", _HINT)
            if option == "cache" and value is not run.terms.false and not run.codebase.outside.trust:
                raise unsupported("numba's cache, which is a pickle, without --trust", "add --trust")
        if held(first, (Function, types.FunctionType)):
            return decorate(run, first)
        for text in [] if is_atom(first, None) else arrays.fixed_items(run, first) or [first]:
            if not (is_constant(text, str) and _SIGNATURE.fullmatch(text.value.replace(" ", ""))):
                raise unsupported("a numba signature of anything but int64, float64 and boolean", _HINT)
        return Atom(ModeledMethod(name, decorate))

    return model


register_models({f"numba.{name}": _decorator(name) for name in ("jit", "njit", "vectorize")})


@handles("numba.core.types.abstract.Type")
class _TypeHandler(TypeHandler):
    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value | None:
        """Return a signature such as `float64(int64)` as its text, which is all that vetting needs."""
        kinds = [held(each, importlib.import_module("numba").types.Type) for each in args]
        if keywords or any(kind is None for kind in kinds) or not run.heap.vetting:
            return None
        return run.terms.const(f"{held(value)}({','.join(map(str, kinds))})")


class _CompiledCode:
    """The dialect in which the body of a compiled function is read."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def evaluate(self, node: ast.expr, scope: Scope, as_python: Callable[[], Value]) -> Value:
        run = self.run
        if isinstance(node, ast.BinOp) and isinstance(
            node.op, ast.Pow
        ):  # `_check_syntax` allows only squares
            base = run.evaluate(node.left, scope)
            return self.checked(run.binary("*", base, base))
        return self.checked(as_python())

    def checked(self, value: Value) -> Value:
        return self.run.machine.cases(value, self._checked)

    def _checked(self, value: Value) -> Value:
        machine, terms = self.run.machine, self.run.terms
        if is_numpy(value) and value.cls.__name__ in _DTYPES:
            value = unboxed(value)
        if isinstance(value, Term):
            if value.sort is int:
                is_large = terms.lt(_EXACT_IN_A_DOUBLE, numbers.absolute(terms, value))
                machine.give_up_if(is_large, "compiled code can wrap or round an integer beyond 2**53")
            machine.give_up_if(
                numbers.is_nan(terms, value), "compiled code can meet NaN, which it treats otherwise"
            )
            return value
        obj = held(value)
        is_compiled = python_function(obj) is not obj
        is_data = isinstance(value, Items) or held(value, (IntegerRange, types.ModuleType))
        if array := held(value, arrays.Array):  # numba widens a narrower type where NumPy keeps it
            is_data = array.dtype.__name__ in _DTYPES
        is_alike = any(obj is each for each in (*_ALIKE, *_ALIKE_IN_MATH))
        if not (is_compiled or is_data or is_alike or is_atom(value, None)):
            raise unsupported("this value or function in code that numba compiles", _HINT)
        return value


def _check_syntax(run: Run, function: types.FunctionType) -> None:
    """Refuse the operators that mean something else in compiled code."""
    source, tree = run.codebase.index.find(function.__code__, function.__globals__)
    for node in (node for statement in getattr(tree, "body", []) for node in ast.walk(statement)):
        is_square = isinstance(node, ast.BinOp) and ast.unparse(node.right) == "2"
        operator = getattr(node, "op", None)
        differs = isinstance(operator, ast.Invert | ast.LShift | ast.RShift | ast.MatMult)
        is_identity = any(isinstance(each, ast.Is | ast.IsNot) for each in getattr(node, "ops", ()))
        if (
            differs
            or is_identity
            or isinstance(node, ast.Try | ast.With | ast.JoinedStr)
            or (isinstance(operator, ast.Pow) and not is_square)
        ):
            error = unsupported("this operation in code that numba compiles", _HINT)
            error.span = source.span(node)
            raise error


def _check_globals_are_current(compiled: Any) -> None:
    """Refuse a function that was compiled before one of its globals changed. It keeps the old value."""
    ir, function = importlib.import_module("numba.core.ir"), python_function(compiled)
    current = ChainMap(inspect.getclosurevars(function).nonlocals, function.__globals__)  # type: ignore[arg-type]
    for overload in getattr(compiled, "_dispatcher", compiled).overloads.values():
        blocks = getattr(overload.type_annotation, "blocks", {})  # none are kept of code from the cache
        for assignment in (each for block in blocks.values() for each in block.find_insts(ir.Assign)):
            if isinstance(read := assignment.value, ir.Global | ir.FreeVar):
                old, new = read.value, current.get(read.name, read.value)
                if isinstance(old, int | float | tuple | dtypes.real_numpy().ndarray) and not (
                    old is new or (type(old) is type(new) and isinstance(old, int | float) and old == new)
                ):
                    what = f"`{function.__name__}`, which was compiled before `{read.name}` changed,"
                    raise unsupported(what, "define the function again, so that numba compiles it anew")


@functools.lru_cache(maxsize=64)
def _jitted(function: types.FunctionType) -> Any:
    return importlib.import_module("numba").njit(function)


def _signature_for(compiled: Any, sorts: list[type]) -> Any:
    """Return the signature that numba uses for arguments of these types. It compiles, and runs nothing."""
    numba = importlib.import_module("numba")
    given = tuple(numba.typeof(sort()) for sort in sorts)
    if not hasattr(compiled, "ufunc"):
        if compiled._can_compile:
            compiled.compile(given)
        return compiled.typingctx.resolve_overload(compiled, compiled.nopython_signatures, given, {})
    if not compiled._frozen:
        # A ufunc reuses whichever loop an earlier call compiled. Those agree on all but the result's type.
        return _signature_for(_jitted(python_function(compiled)), sorts)
    numpy = dtypes.real_numpy()
    loops = (loop.split("->") for loop in compiled.types)
    inputs, output = next(pair for pair in loops if all(map(numpy.can_cast, sorts, pair[0])))
    kinds = [numba.from_dtype(numpy.dtype(letter)) for letter in output + inputs]
    return kinds[0](*kinds[1:])


def _has_several_signatures(compiled: Any) -> bool:
    if hasattr(compiled, "ufunc"):
        return bool(compiled._frozen) and len(compiled.types) > 1
    return not compiled._can_compile and len(compiled.signatures) > 1


def _converted(run: Run, value: Value, kind: Any) -> Value:
    """Return the value as one of a numba type."""
    if str(kind) in _DTYPES:
        return unboxed(dtypes.as_dtype(run.machine, value, dtypes.real_numpy().dtype(str(kind)).type))
    if isinstance(value, Items) and value.definite and hasattr(kind, "types") and value.cls is tuple:
        parts = zip(members_of(value), kind.types, strict=True)
        return items(run.terms, tuple, [_converted(run, *part) for part in parts])
    raise unsupported(f"a `{kind}` going into or out of code that numba compiles", _HINT)


def _call_compiled(run: Run, compiled: Any, args: list[Value]) -> Value:
    """Return what a compiled function gives for single numbers, as Python's own number."""
    function, dialect = python_function(compiled), _CompiledCode(run)
    options = getattr(compiled, "_dispatcher", compiled).targetoptions
    if any(options[name] for name in options if name not in _HARMLESS_OPTIONS) or getattr(
        compiled, "locals", None
    ):
        raise unsupported("a function that numba compiles with options such as `fastmath`", _HINT)
    if run.codebase.changes and not run.codebase.is_live:  # it keeps the globals that it was compiled with
        raise unsupported("a compiled function in a module that changes its globals", _HINT)
    if run.dialect and _has_several_signatures(compiled):
        # The caller's variable has one type on all paths, so numba may pick another than the value suggests.
        raise unsupported("a call from compiled code to a function with several signatures", "give it one")
    _check_syntax(run, function)
    _check_globals_are_current(compiled)
    if (compiled._dispatcher.cache if hasattr(compiled, "ufunc") else compiled._cache).cache_path:
        # numba renews its cache when the function's own file changes, and not when another one does.
        sentence = f"numba's cache of {function.__name__} was made from the code and the globals as they are"
        run.terms.assumptions[Assumption("cache", sentence)] = None
    given = [dialect.checked(each) for each in args]
    if not all(isinstance(each, Term) and each.sort is not str for each in given):
        raise unsupported("passing anything but single numbers to code that numba compiles", _HINT)
    try:
        with muted():
            signature = _signature_for(compiled, [each.sort for each in given])  # type: ignore[union-attr]
        pairs = list(zip(given, signature.args, strict=True))
    except Exception as error:
        message = f"numba cannot compile `{function.__name__}` for these arguments: {first_line(error)}"
        raise VerifairError("unsupported-call", message, "pass every argument, by position") from None

    def give_up(raised: Record) -> NoReturn:
        run.machine.give_up(f"compiled code can meet what Python raises {raised.cls.__name__} for")

    def body() -> Value:
        outer, run.dialect = run.dialect, dialect
        try:
            return run.call(run.heap.lift(function), [_converted(run, *pair) for pair in pairs])
        finally:
            run.dialect = outer

    result = raising.attempt(run, body, give_up)
    return run.machine.cases(result, lambda option: _converted(run, option, signature.return_type))


@handles("numba.core.registry.CPUDispatcher", "numba.np.ufunc.dufunc.DUFunc")
class _CompiledHandler(TypeHandler):
    def call(self, run: Run, value: Value, args: list[Value], keywords: Keywords) -> Value:
        compiled = held(value)
        run.escapes.check_object(compiled)
        code = python_function(compiled).__code__
        names = code.co_varnames[len(args) : code.co_argcount]
        is_ufunc = hasattr(compiled, "ufunc")
        if keywords.keys() != set(names) or (is_ufunc and keywords):
            raise unsupported("a call of compiled code that leaves out an argument, or names one of a ufunc")
        args = [*args, *(keywords[name] for name in names)]
        if not is_ufunc:
            return run.machine.all_cases(args, lambda chosen: _call_compiled(run, compiled, chosen))

        def on_cells(*cells: Value) -> Value:
            result = _call_compiled(run, compiled, list(cells))
            return dtypes.as_dtype(run.machine, result, dtypes.dtype_of(result))

        return broadcast(run, args, on_cells)
