"""Puts computed values in the place of inputs."""

import dataclasses
import enum
import math
from collections.abc import Iterator, Mapping
from typing import Any

from verifair.errors import unsupported
from verifair.ir import ops
from verifair.ir.boxed import Boxed
from verifair.ir.builder import Choosing, Terms
from verifair.ir.domains import AnyText, Domain, Interval, Listed, Part, union
from verifair.ir.inputs import Input
from verifair.ir.program import Program
from verifair.ir.semantics import numbers
from verifair.ir.semantics.positions import pick
from verifair.ir.term import Term, cone, possible_values
from verifair.ir.values import Atom, Value, alternatives, replace_terms, terms_in, type_of

_MAX_CASES = 256


def substituted(terms: Terms, value: Any, replacements: Mapping[Term, Term]) -> Any:
    """A term or value with variables replaced."""
    return replace_terms(value, terms.substitute(terms_in(value), replacements)) if replacements else value


def with_replacements(program: Program, replacements: Mapping[Term, Term]) -> Program:
    """The program with variables replaced in all that it computes, and with its source lines kept."""
    terms, before = program.terms, program.behavior

    def moved(value: Value) -> Any:
        return substituted(terms, value, replacements)

    carry_sites(terms, replacements)
    cutoffs = tuple((moved(guard), cutoff) for guard, cutoff in before.cutoffs)
    return dataclasses.replace(
        program,
        behavior=dataclasses.replace(
            before, result=moved(before.result), raised=moved(before.raised), cutoffs=cutoffs
        ),
        requires=moved(program.requires),
        extras={name: extra._replace(value=moved(extra.value)) for name, extra in program.extras.items()},
    )


def carry_sites(terms: Terms, replacements: Mapping[Term, Term]) -> None:
    """Lets the rebuilt terms keep the source lines of those that they came from."""
    merged = [term for choosing in terms.chosen for term in (choosing.condition, *terms_in(choosing.merged))]
    new = terms.substitute([*(term for term, _ in terms.sites), *merged], replacements)
    terms.sites |= {(new[term], span): None for term, span in terms.sites if new[term].args}
    terms.chosen += [
        Choosing(new[c.condition], c.statements, replace_terms(c.merged, new)) for c in terms.chosen
    ]


def constant_cases(terms: Terms, roots: list[Term]) -> list[tuple[Term, list[Any]]] | None:
    """Exclusive conditions that cover every input, each with the constants that the terms then are.

    None if there would be too many.
    """
    cases, pending = [], [(terms.true, roots)]
    while pending:
        guard, current = pending.pop()
        if all(term.is_const for term in current):
            cases.append((guard, [term.value for term in current]))
            continue
        order = cone(current)
        tests = [term.args[0] for term in order if term.op is ops.ITE] + [
            t for t in current if t.sort is bool
        ]
        subject = next(
            iter([t for t in reversed(tests) if not t.is_const] + [t for t in order if t.op is ops.VAR])
        )
        values = possible_values(subject, _MAX_CASES)
        if values is None or len(cases) + len(pending) + len(values) > _MAX_CASES:
            return None
        for value in reversed(values):
            new = terms.rebuild(order, {subject: terms.const(value)})
            pending.append((terms.and_(guard, terms.eq(subject, value)), [new[term] for term in current]))
    return cases


def domain_of(terms: Terms, value: Value) -> Domain:
    """A domain that holds every value that a scalar can take."""
    return union(part for _, option in alternatives(terms, value) for part in _parts(terms, option))


def _parts(terms: Terms, option: Value) -> Iterator[Part]:
    if isinstance(option, Atom) and isinstance(option.obj, enum.Enum | None):
        yield Listed((option.obj,))
    elif not isinstance(option, Term):
        raise unsupported(f"a `{type_of(option).__name__}` in place of a number, string, enum member or None")
    elif option.op is not ops.VAR and (cases := constant_cases(terms, [option])):
        yield Listed(tuple(sorted(value for _, (value,) in cases)))
    elif option.sort is bool or option.range.choices:
        yield Listed(option.range.choices or (False, True))
    elif option.sort is str:
        yield AnyText()
    else:
        yield Interval(option.sort, option.range.lo, option.range.hi)
        yield Listed((math.nan,) * option.range.nan)


def covering(drawn: Domain, declared: Domain | None) -> Domain:
    """The domain of an input that a population draws. Python runs the function on whatever it is given.

    Listed values stay as declared where they are enough, so that a group with nobody in it is still seen.
    """
    listed = declared.listed if declared else ()
    if any(isinstance(value, enum.Enum) for value in listed):
        others = Listed(tuple(value for value in drawn.listed if not isinstance(value, enum.Enum)))
        return union(
            [*(part for part in drawn.parts if not isinstance(part, Listed)), Listed(listed), others]
        )
    if declared and len(declared.parts) == 1 and all(_is_among(part, listed) for part in drawn.parts):
        return declared
    return drawn


def _is_among(part: Part, listed: tuple[Any, ...]) -> bool:
    values: Any = part.values if isinstance(part, Listed) else [...]
    if isinstance(part, Interval) and part.sort is int and -1e6 < part.lo <= part.hi < 1e6:
        values = range(part.lo, part.hi + 1)
    return all(not isinstance(value, float) and value in listed for value in values)


def bind(terms: Terms, item: Input, value: Value) -> tuple[dict[Term, Term], Term]:
    """The terms that stand for the input's variables, and where the value is in the input's domain."""
    sorts = {option.sort for option in item.options if isinstance(option, Term)}
    replacements, matches = {}, []
    for option in item.options:
        if isinstance(option, Boxed):
            raise unsupported(
                f"setting `{item.name}`, a `{option.cls.__name__}`, from a population or as a group"
            )
        if isinstance(option, Atom):
            given = alternatives(terms, value)
            matches.append(terms.or_(*(guard for guard, other in given if _is_same_atom(option, other))))
            continue
        offers = [
            (terms.and_(guard, fits), converted)
            for guard, other in alternatives(terms, value)
            if isinstance(other, Term) and (other.sort is option.sort or other.sort not in sorts)
            for converted, fits in _as_sort(terms, other, option.sort)
        ]
        chosen: Any = pick(terms, list(offers)) if any(g is not terms.false for g, _ in offers) else None
        matches.append(
            terms.or_(*(terms.and_(guard, _within(terms, term, option)) for guard, term in offers))
        )
        if not option.is_const:
            replacements[option] = chosen or terms.const((option.range.choices or [option.sort()])[0])
    if not item.selector.is_const:
        index: Any = pick(terms, [(match, terms.const(number)) for number, match in enumerate(matches)])
        replacements[item.selector] = index if isinstance(index, Term) else terms.const(0)
    return replacements, terms.or_(*matches)


def _is_same_atom(one: Atom, other: Value) -> bool:
    """A file that is read twice makes its enums twice, so members go by name."""
    names = [
        (type(a.obj).__name__, getattr(a.obj, "name", None)) for a in (one, other) if isinstance(a, Atom)
    ]
    return len(names) == 2 and names[0] == names[1]


def _as_sort(terms: Terms, term: Term, sort: type) -> Iterator[tuple[Term, Term]]:
    """The equal value of another type, if there is one, with the condition that there is."""
    if term.sort is sort:
        yield term, terms.true
    elif term.sort is int and sort is bool:
        yield terms.eq(term, 1), terms.and_(terms.le(0, term), terms.le(term, 1))
    elif term.sort in (bool, int) and sort in (int, float):
        whole = numbers.as_int(terms, term)
        yield whole if sort is int else terms.apply(ops.TO_FLOAT, whole), terms.true


def _within(terms: Terms, term: Term, option: Term) -> Term:
    lo, hi, _, choices = option.range
    if choices is not None and not (term.sort is bool and len(choices) == 2):
        return terms.or_(*(terms.eq(term, c) if c == c else numbers.is_nan(terms, term) for c in choices))
    if term.sort in (bool, str):
        return terms.true
    ends = [(terms.const(lo), term)] * (lo != -math.inf) + [(term, terms.const(hi))] * (hi != math.inf)
    return terms.and_(*(numbers.less(terms, low, high, True) for low, high in ends))
