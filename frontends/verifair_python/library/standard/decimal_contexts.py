"""The precision and the rounding mode that `Decimal` computes with."""

from __future__ import annotations

import decimal
from dataclasses import dataclass
from typing import TYPE_CHECKING

from verifair.ir.terms.term import Term
from verifair.ir.values.decimal_context import context_note, is_modeled
from verifair.ir.values.symbolic import NONE, Atom, Record, Value, is_atom
from verifair.runtime.errors import VerifairError, unsupported
from verifair.semantics.decimals import ROUNDINGS
from verifair.semantics.machine import Cell
from verifair_python.objects.kinds import Manager, held

if TYPE_CHECKING:
    from verifair_python.interpreter.core import Interpreter
    from verifair_python.library import Model

MAX_PRECISION = 1000


@dataclass
class _Context:
    cells: dict[str, Cell]  # `prec` and `rounding`


class DecimalContexts:
    def __init__(self, run: Interpreter) -> None:
        self._run, real = run, run.codebase.decimal_context
        self.outer = _Context(
            {name: Cell(run.terms.const(getattr(real, name))) for name in ("prec", "rounding")}
        )
        self.current = Cell(Atom(self.outer))
        self.outer_was_read = False
        run.machine.decimal_context = self.settings

    def read(self, context: _Context, name: str) -> Term:
        run, real = self._run, self._run.codebase.decimal_context
        if skipped := run.escapes.decimals:
            raise run.escapes.refusal("the decimal context may be changed by", skipped)
        run.escapes.check_object(real)
        if not is_modeled(real) or real.prec > MAX_PRECISION:
            raise unsupported("a decimal context with its own traps or limits")
        value = context.cells[name].value
        if not (isinstance(value, Term) and value.is_const):
            raise unsupported("a decimal context that depends on an input", "pass `rounding` to `quantize`")
        if context is self.outer:
            self.outer_was_read = True
        return value

    def settings(self) -> tuple[int, str]:
        context = held(self.current.value, _Context)
        if context is None:
            raise unsupported("a decimal context that depends on an input")
        precision, rounding = (self.read(context, name).value for name in ("prec", "rounding"))
        if context is self.outer:
            self._run.terms.assumptions[context_note(precision, rounding)] = None
        return precision, rounding


def _context_of(run: Interpreter, obj: object) -> _Context | None:
    return (
        run.decimals.outer
        if obj is run.codebase.decimal_context or obj is run.codebase.live_decimal_context
        else obj
        if isinstance(obj, _Context)
        else None
    )


def attribute(run: Interpreter, owner: Value, name: str) -> Value | None:
    context = _context_of(run, held(owner) or NONE)
    return run.decimals.read(context, name) if context and name in context.cells else None


def put(run: Interpreter, obj: object, name: str, value: Value) -> bool:
    """Whether the object is a context, which is then set."""
    if obj is None or (context := _context_of(run, obj)) is None:
        return False
    setting = value.value if isinstance(value, Term) and value.is_const else None
    is_valid = {
        "prec": type(setting) is int and 0 < setting <= MAX_PRECISION,
        "rounding": setting in ROUNDINGS,
    }
    if not is_valid.get(name):
        raise unsupported(
            f"setting `{name}` of a decimal context to this", "set `prec` or `rounding` to a constant"
        )
    # What every call sets before it computes anything is the same for all, whoever came before.
    if (
        context is run.decimals.outer
        and not run.heap.vetting
        and (run.decimals.outer_was_read or not run.machine.is_unconditional)
    ):
        message = "this changes the decimal context, which outlives the call"
        raise VerifairError("persistent-write", message, "use `with decimal.localcontext():`")
    run.heap.written.add(0)
    run.heap.has_changed_something |= run.heap.vetting
    run.machine.write(context.cells[name], value)
    return True


def _local(run: Interpreter, /, ctx: Value = NONE, **settings: Value) -> Value:
    decimals, machine = run.decimals, run.machine
    if not is_atom(ctx, None):
        raise unsupported("`localcontext` with another context", "give it `prec` and `rounding`")
    precision, rounding = decimals.settings()
    context = _Context(
        {
            "prec": machine.new_cell(run.terms.const(precision)),
            "rounding": machine.new_cell(run.terms.const(rounding)),
        }
    )
    for name, value in settings.items():
        put(run, context, name, value)
    before = machine.new_cell(NONE)

    def enter() -> Value:
        if before.value is not NONE:
            raise unsupported("entering one `localcontext` twice")
        machine.write(before, decimals.current.value)
        machine.write(decimals.current, Atom(context))
        return Atom(context)

    def leave(exception: Record | None) -> Value:
        machine.write(decimals.current, before.value)
        return NONE

    return Atom(Manager(enter, leave))


MODELS: dict[object, Model] = {
    decimal.getcontext: lambda run: run.decimals.current.value,
    decimal.localcontext: _local,
}
