"""Treats columns that were one-hot encoded beforehand as the one input that they stand for."""

import dataclasses
import fnmatch
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from verifair.errors import VerifairError
from verifair.ir.binding import bind, with_replacements
from verifair.ir.domains import Domain, listing, literal
from verifair.ir.inputs import DomainSource, Input, declare
from verifair.ir.program import Extra, Program
from verifair.ir.semantics.equality import same_outcome
from verifair.ir.term import Term
from verifair.notes import Assumption, Caveat

if TYPE_CHECKING:
    from verifair.tables.table import Table

NO_LEVEL = "(none)"  # all the columns are 0, as for the level that an encoder dropped


def combined(
    program: Program,
    name: str,
    pattern: str,
    override: Callable[[Domain], Domain] | None,
    table: "Table | None",
    are_people: bool,
) -> Program:
    terms, where = program.terms, f"--one-hot {name}={pattern}"
    members = _members(program, name, pattern, where)
    if table and all(table.has(item.name) for item in members.values()):
        domain, source = (
            _from_data(table, name, members),
            DomainSource.POPULATION if are_people else DomainSource.DATA,
        )
    else:
        domain, source = listing([*members, *[NO_LEVEL] * (len(members) == 1)]), DomainSource.ONE_HOT
    if override:
        domain, source = override(domain), DomainSource.OPTION
    if domain != listing(level for level in domain.listed if level in (*members, NO_LEVEL)):
        message = (
            f"{where}: the levels are {', '.join(map(literal, [*members, NO_LEVEL]))},"
            f" and its domain is {domain}"
        )
        raise VerifairError("bad-option", message)
    whole = declare(terms, name, domain, source)
    replacements: dict[Term, Term] = {}
    for level, item in members.items():
        bound, fits = bind(terms, item, terms.indicator(same_outcome(terms, whole.value, terms.const(level))))
        if fits is not terms.true and not _is_binary(item):
            raise VerifairError(
                "bad-option", f"{where}: `{item.name}` is in {item.domain}, so it cannot follow {name}"
            )
        replacements |= bound

    def spread_out(run: Callable[[Mapping[str, object]], object]) -> Callable[[Mapping[str, object]], object]:
        def with_columns(person: Mapping[str, object]) -> object:
            bits = {item.name: _bit(item, person[name] == level) for level, item in members.items()}
            return run({**{key: value for key, value in person.items() if key != name}, **bits})

        return with_columns

    first = next(iter(members.values()))
    inputs = tuple(
        whole if item is first else item
        for item in program.inputs
        if item is first or item not in members.values()
    )
    program = with_replacements(program, replacements)
    return dataclasses.replace(
        program,
        inputs=inputs,
        unread=(*program.unread, *[name] * all(item.name in program.unread for item in members.values())),
        run=program.run and spread_out(program.run),
        extras={key: Extra(extra.value, spread_out(extra.run)) for key, extra in program.extras.items()},
        assumptions=(
            *program.assumptions,
            Assumption(
                "one-hot",
                f"{name} sets {', '.join(item.name for item in members.values())} (--one-hot)",
                name,
            ),
        ),
    )


def _members(program: Program, name: str, pattern: str, where: str) -> dict[str, Input]:
    """By level, which is what the pattern leaves open of each name."""
    patterns, names = [part.strip() for part in pattern.split(",")], [item.name for item in program.inputs]
    if name in names:
        raise VerifairError("bad-option", f"{where}: there already is an input `{name}`")
    members: dict[str, Input] = {}
    for part in patterns:
        matched = [
            item for item in program.inputs if item.name == part or fnmatch.fnmatchcase(item.name, part)
        ]
        if not matched:
            message = f"{where}: no input matches `{part}`; the inputs are {', '.join(names[:20])}"
            raise VerifairError("unknown-name", message)
        before, star, after = part.partition("*")
        for item in (item for item in matched if item not in members.values()):
            level = item.name.removeprefix(before).removesuffix(after) if star else item.name
            members[level if level and level not in members else item.name] = item
    return members


def _bit(item: Input, is_set: bool) -> Any:
    return next((value for sort in (int, bool, float) if (value := sort(is_set)) in item.domain), None)


def _is_binary(item: Input) -> bool:
    return _bit(item, False) is not None and _bit(item, True) is not None


def _from_data(table: "Table", name: str, members: Mapping[str, Input]) -> Domain:
    import numpy as np

    from verifair.tables.column import categories

    codes = np.full(table.size, len(members))
    for code, item in enumerate(members.values()):
        values = table.column(item.name, item.domain).as_categories()
        is_set, is_clear = (
            np.array([level == bit for level in values.levels])[values.codes] for bit in (1, 0)
        )
        for rows, what in (
            (~is_set & ~is_clear, "is neither 0 nor 1"),
            (is_set & (codes < len(members)), f"is a second level of {name}"),
        ):
            if rows.any():
                raise VerifairError(
                    "bad-data", f"{table.name}, {table.place(int(rows.argmax()))}: {item.name} {what}"
                )
        codes[is_set] = code
    present, codes = np.unique(codes, return_inverse=True)
    table.define(name, column := categories(codes, [[*members, NO_LEVEL][code] for code in present]))
    return column.domain


def sibling_warnings(program: Program, secrets: list[Input]) -> Iterator[Caveat]:
    """For a secret that looks like one level of an attribute whose other levels are inputs too."""
    flags = [
        item.name for item in program.inputs if str(item.domain) in ("0..1", "{0, 1}", "bool", "0.0..1.0")
    ]
    for secret in secrets:
        prefix = secret.name.rpartition("_")[0]
        siblings = [name for name in flags if name.startswith(f"{prefix}_")]
        if len(siblings) > 1 and secret.name in siblings and prefix not in ("", "is", "has"):
            yield Caveat(
                "encoded-secret",
                f"if {', '.join(siblings[:3])}{', ...' * (len(siblings) > 3)} are levels of one attribute,"
                f" two at once is nobody; add --one-hot '{prefix}={prefix}_*' --secret {prefix}",
            )
