"""Blocks a pass for a function whose real decision may be what it writes to a file or a database.

Such a function can return "ok" to everybody. What it stores is often text that is not modeled, so the flow
into the write cannot be followed. Instead, all that the run computes counts as stored. Only turning a value
into text does not, since a record that merely repeats the secret decides nothing.
"""

import ast
from collections.abc import Collection, Mapping

from verifair.ir.program.program import SideEffect
from verifair.ir.terms.builder import Terms
from verifair.runtime.errors import Span
from verifair.runtime.notes import Reason
from verifair_python.library.outputs import IgnoredOutputs
from verifair_python.objects.kinds import Scope


def stored_effects(
    outputs: IgnoredOutputs, terms: Terms, copying: Collection[Span | None]
) -> tuple[SideEffect, ...]:
    """Return the effect of a function's writes. The code at `copying` computes nothing new."""
    stored = [*outputs.filters, *(term for term, span in terms.sites if span not in copying)]
    stored += [
        block.condition
        for block in terms.chosen
        if not block.statements or any(span not in copying for span in block.statements)
    ]
    place = outputs.stores[0]
    reason = Reason(
        "stored-decision",
        f"what is stored at {place.file}:{place.line} may be the real decision, and is not compared;"
        " return that too, or add --outcome result to compare only what the function returns",
    )
    return (SideEffect(tuple(dict.fromkeys(stored)), reason, is_of_an_exception=False),)


def places_of_texts(visited: Mapping[ast.AST, Scope]) -> set[Span]:
    """Return the places of the visited expressions that only turn their operands into text."""
    return {
        scope.source.span(node)
        for node, scope in visited.items()
        if isinstance(node, ast.JoinedStr | ast.FormattedValue)
        or (isinstance(node, ast.Call) and ast.unparse(node.func) in ("str", "json.dumps"))
    }
