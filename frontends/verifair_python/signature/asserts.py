"""Narrows the domains by the `assert`s at the top of a function, unless that could hide discrimination.

`assert 300 <= score <= 850` says who calls the function, so it becomes the domain of `score`. But `assert
gender == "M" or income > 50_000` turns one group away, and assuming it would prove the function fair. So an
assert that reads a secret is assumed only if it merely bounds or lists the values of a secret that had no
limits. Any other stays in the code, where failing it is an outcome like any other.
"""

import ast
import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from verifair.ir.program.domains import TYPE_DOMAINS, Domain, Interval, Listed, listing, union
from verifair.ir.program.inputs import DomainSource, Input, declare_input
from verifair.ir.program.program import Behavior
from verifair.ir.terms import ops
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, variables
from verifair.runtime.errors import VerifairError
from verifair_python.syntax.bindings import FunctionNode, contains


class Narrowed(NamedTuple):
    """The inputs after narrowing, and what the asserts say that no domain can express."""

    inputs: list[Input]
    requires: Term  # a condition on the new inputs
    statements: list[ast.Assert]  # the asserts that `requires` comes from


def leading_asserts(function: FunctionNode) -> list[ast.Assert]:
    """Return the asserts that come before any other statement, up to the first that assigns with `:=`."""
    found = []
    for statement in function.body if not isinstance(function, ast.Lambda) else ():
        if isinstance(statement, ast.Assert) and not contains(statement, ast.NamedExpr):
            found.append(statement)
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            break
    return found


def narrow(
    terms: Terms,
    inputs: list[Input],
    secrets: Collection[str],
    statements: list[ast.Assert],
    behavior_of: Callable[[list[ast.expr]], Behavior],
) -> Narrowed:
    """Return the inputs narrowed by those asserts that are safe to assume.

    `behavior_of` evaluates expressions in turn at the start of the function, and gives the truth of the last.
    """
    owner = {variable: item for item in inputs for variable in item.variables}
    domains = {item.name: item.domain for item in inputs}
    rest: dict[Term, ast.Assert] = {}
    for index, statement in enumerate(statements):
        # Earlier tests may change the arguments, if they call anything.
        effects = [earlier.test for earlier in statements[:index] if contains(earlier.test, ast.Call)]
        try:
            behavior = behavior_of([*effects, statement.test])
            failing = behavior_of([*effects, statement.test, statement.msg]) if statement.msg else behavior
        except VerifairError:
            break  # translating the body reports this, if it can be reached
        if behavior.exceptions or behavior.cutoffs or not isinstance(behavior.result, Term):
            continue
        if not owner.keys() >= set(variables([behavior.result, failing.raised])):
            continue  # it also reads other rows of a frame
        # A message that raises for one group alone tells the groups apart.
        in_message = set(variables([failing.raised])).difference(variables([behavior.result]))
        if failing.cutoffs or any(owner[variable].name in secrets for variable in in_message):
            continue
        parts = {part: [owner[v] for v in variables([part])] for part in _conjuncts(terms, behavior.result)}
        if any(_may_refuse_a_group(part, read, secrets) for part, read in parts.items()):
            continue
        for part, read in parts.items():
            if not read or any(item.source.is_from_outside for item in read):
                continue
            if (domain := _restricted(part, read, domains[read[0].name])) is not None:
                domains[read[0].name] = domain
            else:
                rest[part] = statement
    new = [
        item
        if domains[item.name] == item.domain
        else declare_input(terms, item.name, domains[item.name], DomainSource.ASSERT)
        for item in inputs
    ]
    changed = {old.value: item.value for old, item in zip(inputs, new, strict=True) if old is not item}
    moved = terms.substitute(rest, changed)  # type: ignore[arg-type]
    kept = {moved[part]: statement for part, statement in rest.items() if moved[part] is not terms.true}
    return Narrowed(new, terms.and_(*kept), list(dict.fromkeys(kept.values())))


def _may_refuse_a_group(part: Term, read: list[Input], secrets: Collection[str]) -> bool:
    """Return whether the condition reads a secret, other than to give an unlimited one its domain."""
    if not any(item.name in secrets for item in read):
        return False
    is_plain = read[0].domain in (TYPE_DOMAINS[int], TYPE_DOMAINS[str]) and not read[0].source.is_from_outside
    is_plain |= read[0].source.is_guess and all(isinstance(each, Interval) for each in read[0].domain.parts)
    return not is_plain or _restricted(part, read, read[0].domain) is None


def _conjuncts(terms: Terms, condition: Term) -> list[Term]:
    found, pending = [], [condition]
    while pending:
        part = pending.pop()
        if part.op is ops.AND:
            pending += part.args
        elif part.op is ops.NOT and part.args[0].op is ops.OR:
            pending += map(terms.not_, part.args[0].args)
        else:
            found.append(part)
    return found


def _restricted(part: Term, read: list[Input], domain: Domain) -> Domain | None:
    """Return the domain under the condition, or None unless that only bounds or lists one input's values."""
    variable = read[0].value
    if len(read) != 1 or not isinstance(variable, Term) or variable.op is not ops.VAR:
        return None
    if variable.sort in (int, str) and (values := _listed(part, variable)) is not None:
        return listing(value for value in values if value in domain)
    negated = part.op is ops.NOT
    comparison = part.args[0] if negated else part
    if comparison.op not in (ops.LE, ops.FLE) or variable not in comparison.args or variable.range.nan:
        return None
    left, right = comparison.args
    bound = right if left is variable else left
    if not bound.is_const or bound.range.nan:
        return None
    is_upper, end = (left is variable) != negated, bound.value
    if negated:
        step = -1 if is_upper else 1
        end = end + step if variable.sort is int else math.nextafter(end, step * math.inf)
    lo, hi = (-math.inf, end) if is_upper else (end, math.inf)
    return union(
        piece.narrowed(lo, hi)
        if isinstance(piece, Interval)
        else Listed(tuple(v for v in domain.listed if lo <= v <= hi))
        for piece in domain.parts
    )


def _listed(part: Term, variable: Term) -> list[object] | None:
    """Return the values of a condition such as `x in (1, 2)`, or None if it has another form."""
    if (table := part.op.lookup) and part.args == (variable,) and not table.default:  # `in` a large table
        keys = [key for (key,), is_listed in table.values.items() if is_listed]
        return sorted(keys) if all(type(key) is variable.sort for key in keys) else None
    found, pending = [], [part]
    while pending:
        option = pending.pop()
        if option.op is ops.OR:
            pending += option.args
        elif option.op is ops.EQ and option.args[0] is variable and option.args[1].is_const:
            found.append(option.args[1])
        else:
            return None
    return [term.value for term in sorted(found, key=lambda term: term.value)]
