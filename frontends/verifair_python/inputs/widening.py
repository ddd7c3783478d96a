"""The wider reading of a function's inputs: all that callers may pass, and not only what is likeliest.

An unannotated number may have a fraction, a cell of a data frame may be empty, a parameter may be left to
its default, and whatever the code tests for can arrive. Only `--domain`, a constraint or a leading `assert`
shuts a value out.
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date

from verifair.calling.contract import Compound, Contract, Leaf, Listing, Maybe, Shape, with_shapes
from verifair.calling.guesses import Guess, Relation
from verifair.ir.builder import Terms
from verifair.ir.domains import DATES, PLAIN, Absence, Domain, Interval, Listed, Stepped, listing, union
from verifair.ir.inputs import DomainSource, Input
from verifair.ir.limits import EXACT_INTEGERS
from verifair.ir.program import Behavior
from verifair.ir.semantics.equality import same_outcome
from verifair.ir.term import Term
from verifair.ir.values import alternatives, scalar_or_atom
from verifair_python.inputs.probes import Probes

# Code that fails in one of these ways was not written for the value, so its callers do not pass it.
ACCIDENTS: tuple[type[BaseException], ...] = (TypeError, AttributeError, LookupError, OverflowError)
_EXACT = Interval(int, -EXACT_INTEGERS, EXACT_INTEGERS)
_ALL_DATES = Domain((Stepped(date, date.min.toordinal(), date.max.toordinal()),))
_NOTHING = Domain(())


def other_sort(domain: Domain, sorts: Collection[type]) -> Domain | None:
    """Return the domain with all numbers of these sorts swapped: floats for integers, and the reverse."""
    swaps: dict[object, Interval] = {
        Interval(sort): Interval(float) if sort is int else _EXACT for sort in sorts
    }
    if not any(part in swaps for part in domain.parts):
        return None
    return union(swaps.get(part, part) for part in domain.parts)


def optional_records(contract: Contract) -> list[str]:
    return [
        part.name
        for part in contract.parts()
        if part.has_default and isinstance(part, Compound | Listing | Maybe)
    ]


def with_optional_records(contract: Contract) -> Contract:
    """Return the contract in which each record or list that has a default can be left to it."""

    def optional(shape: Shape) -> Shape:
        if not shape.has_default or isinstance(shape, Leaf):
            return shape
        if isinstance(shape, Maybe):
            domain = shape.given.domain and shape.given.domain | listing([Absence.absent])
            return dataclasses.replace(shape, given=dataclasses.replace(shape.given, domain=domain))
        given = Leaf(
            f"{shape.name}.given", contract.span, listing([True, Absence.absent]), DomainSource.OPTIONAL
        )
        return Maybe(shape.name, given, dataclasses.replace(shape, has_default=False))

    return with_shapes(contract, optional)


def additions(
    contract: Contract,
    inputs: Collection[Input],
    in_other_sort: Mapping[str, Domain],
    probes: Probes,
    is_shut_out: Callable[[Input, object], bool],
) -> dict[str, Domain]:
    """Return, for each input that needs them, the values to add to its domain.

    `in_other_sort` has the domains that the guessed numbers get as the other sort of number.
    """
    leaves = {leaf.name: leaf for leaf in contract.leaves()}
    cells = {
        part.name
        for row in contract.open_records()
        if row.form.has_numpy_cells
        for part in row.fields.values()
    }
    found = {}
    for item in inputs:
        if item.source.is_from_outside or (leaf := leaves.get(item.name)) is None:
            continue
        more = in_other_sort.get(item.name, _NOTHING) | _left_out(leaf)
        if not _is_constrained(leaf):
            more |= _of_types(item, probes.types[item.name]) | (
                _ALL_DATES if DATES.parts[0] in item.domain.parts else _NOTHING
            )
            special = list(probes.tested[item.name].listed)
            if item.name in cells:  # pandas has NaN for what is missing
                special = [math.nan if value is None else value for value in special]
                special += [math.nan] if has_numbers(item.domain) else []
            more |= listing(
                value for value in special if value not in item.domain and not is_shut_out(item, value)
            )
        if str(item.domain | more) != str(item.domain):
            found[item.name] = more
    return found


def widened(domain: Domain, more: Domain) -> Domain:
    is_replaced = _ALL_DATES.parts[0] in more.parts
    return union(part for part in domain.parts if not (is_replaced and part in DATES.parts)) | more


def _left_out(leaf: Leaf) -> Domain:
    """Return what stands for a call that leaves the parameter to a default that is not in its domain."""
    if not leaf.has_default:
        return _NOTHING
    return listing(leaf.default or [Absence.absent])


def _is_constrained(leaf: Leaf) -> bool:
    parts = leaf.domain.parts if leaf.domain and not leaf.source.is_guess else ()
    is_bounded = any(
        isinstance(part, Interval | Stepped)
        and part not in DATES.parts
        and (part.lo, part.hi) != (-math.inf, math.inf)
        for part in parts
    )
    return is_bounded or bool(leaf.checks)


def has_numbers(domain: Domain) -> bool:
    return any(isinstance(part, Interval) for part in domain.parts)


def _of_types(item: Input, classes: Collection[type]) -> Domain:
    """Return the values of the classes that the code asks about, and that the domain has none of.

    Asking for `(int, float)` does not widen an annotation of `int`, but `float` always admits integers.
    """
    present = {
        getattr(part, "sort", str) for part in item.domain.parts if not isinstance(part, Listed | Stepped)
    }
    present |= set(map(type, item.domain.listed))
    more = _NOTHING
    if str in classes and str not in present:
        more |= PLAIN[str]
    if bool in classes and bool not in present and item.source.is_guess:
        more |= PLAIN[bool]
    if classes and Interval(float) in item.domain.parts and int not in present:
        more |= Domain((_EXACT,))
    if item.source.is_guess and present.isdisjoint((int, float)) and not {int, float}.isdisjoint(classes):
        more |= Domain((_EXACT, Interval(float)))
    return more


def guess_for(added: Mapping[str, Domain], inputs: Collection[Input], records: Collection[str]) -> Guess:
    """Return the guess that callers keep to the narrow domains. `records` can be left to their defaults."""
    wider = [f"{name} can also be {more}" for name, more in added.items()]
    wider += [f"{name} can be left out" for name in records]
    narrow = [item for item in inputs if item.name in added and item.source is not DomainSource.DATA]
    name = next(iter(added), None) or f"{next(iter(records))}.given"
    example = f"'{narrow[0].name}={narrow[0].domain}'" if narrow else f"{name}=SPEC"
    return Guess(
        "wider-inputs",
        "the inputs keep to their likeliest types",
        " and ".join(wider[:3]) + (", and so on" if len(wider) > 3 else ""),
        f"say what callers pass, as in --domain {example}",
        Relation.WIDER,
        verdicts=("proved",),
    )


def fractions_guess(integers: Sequence[Input]) -> Guess | None:
    """Return the guess that these inputs are whole numbers, which decides how a uniform one is drawn."""
    if not integers:
        return None
    names = ", ".join(item.name for item in integers[:3])
    settle = f"say what callers pass, as in --domain {integers[0].name}={integers[0].domain}"
    return Guess(
        "fractions", f"{names} is whole", f"{names} can have a fraction", settle, verdicts=("holds", "fails")
    )


def is_among(terms: Terms, item: Input, added: Domain) -> Term:
    """Return where the input has one of the values that were added to its domain."""
    sorts = {getattr(part, "sort", str) for part in added.parts if not isinstance(part, Listed | Stepped)}
    matches = []
    for guard, option in alternatives(terms, item.value):
        if isinstance(option, Term) and option.sort in sorts:
            matches.append(guard)
        else:
            same = (same_outcome(terms, option, scalar_or_atom(terms, value)) for value in added.listed)
            matches.append(terms.and_(guard, terms.or_(*same)))
    return terms.or_(*matches)


def raises(terms: Terms, behavior: Behavior, kinds: tuple[type[BaseException], ...]) -> Term:
    """Return where the run ends with an exception of one of these classes."""
    numbers = (number for number, cls in enumerate(behavior.exceptions, 1) if issubclass(cls, kinds))
    return terms.or_(*(terms.eq(behavior.raised, number) for number in numbers))
