"""Translates two targets on the same inputs, so that one person can be put through both.

An input's domain is the union of those that the targets give it. So somebody whom only one of them declares,
or lets past a leading `assert`, is still put through the other, as a caller would do.
"""

import dataclasses
import enum
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from verifair.frontend.protocol import LoadContext
from verifair.ir.program.domains import Absence, Domain, Interval, Listed, Part, SteppedRange, union
from verifair.ir.program.inputs import (
    DomainSource,
    Input,
    declare_input,
    matching_names,
    resolve_name,
    sharing_inputs,
)
from verifair.ir.program.program import Program
from verifair.ir.terms.term import Term, variables
from verifair.ir.values.boxed import Boxed
from verifair.runtime.errors import VerifairError
from verifair.semantics.binding import bind, replaced_inputs, substitute, with_replacements

Load = Callable[[LoadContext], Program]  # a frontend's `load`, with the target filled in

_Range = Interval | SteppedRange

_SETTLE = "give it values that both targets take, with --domain"
_MAX_ROUNDS = 8


class Side(NamedTuple):
    """One of two programs, on the shared variables. Its inputs keep their own names and enum members."""

    program: Program
    names: Mapping[str, str]  # the shared name of each of its inputs
    declared: Mapping[str, Domain]  # by shared name, each domain that it had before the other widened it

    def own_person(self, person: Mapping[str, object]) -> dict[str, object]:
        """Return a person, whose inputs have the shared names, as this program takes them."""
        return {
            item.name: _member_in(item.domain, item.name, person[self.names[item.name]])
            for item in self.program.inputs
        }


class SharedInputs(NamedTuple):
    inputs: tuple[Input, ...]
    old: Side
    new: Side


def load_together(loads: tuple[Load, Load], context: LoadContext, has_same_callers: bool) -> SharedInputs:
    """Return the two programs, such that inputs of one name are the same variables in both.

    Each target is first read alone. One that turns out to have a narrower domain than the other is translated
    again, since its terms were simplified for that domain.
    """
    short_names = {name.rpartition(".")[2] for name in context.covered}
    lenient = dataclasses.replace(context, has_other_targets=True, covered=context.covered | short_names)
    alone = [loads[0](lenient)]
    if has_same_callers and alone[0].interface and alone[0].interface.frames:
        loads = loads[0], functools.partial(_on_frames, loads[1], alone[0].interface.frames)
    with sharing_inputs(context.terms, alone[0].inputs):
        alone.append(loads[1](lenient))
    programs, given = list(alone), [dict[str, Domain](), dict[str, Domain]()]
    # New values can lead to code that reads a further key of a row, or that tests for further values.
    for _ in range(_MAX_ROUNDS):
        names = _shared_names(programs, context)
        shared = _settled_inputs(programs, alone, names, context)
        lacking = [_lacking(program, own, shared) for program, own in zip(programs, names, strict=True)]
        if not any(lacking):
            break
        for index in (index for index, domains in enumerate(lacking) if domains):
            given[index] |= lacking[index]
            programs[index] = loads[index](_with_domains(lenient, given[index]))
    else:
        name = next(name for domains in lacking for name in domains)
        message = f"the two targets cannot be given the same values of `{name}`"
        raise VerifairError("ambiguous-input", message, _SETTLE)
    _check_option_names(programs, list(shared), context)
    old, new = (_on_inputs(*each, shared) for each in zip(programs, alone, names, strict=True))
    return SharedInputs(tuple(shared.values()), old, new)


def _on_frames(load: Load, frames: Sequence[str], context: LoadContext) -> Program:
    """Return the new program as it runs on the old one's data frames, or if it cannot, as it reads alone.

    Alone, `df["age"] > 17` would be taken for a function of a dict.
    """
    try:
        return load(
            dataclasses.replace(context, specs=dict.fromkeys(frames, "DataFrame") | dict(context.specs))
        )
    except VerifairError:
        return load(context)


def _check_option_names(programs: Sequence[Program], shared: list[str], context: LoadContext) -> None:
    """Raise an error for a name in an option that neither target knows."""
    context.resolved(context.secrets, shared, "--secret")
    for name in sorted(context.domains.keys() - context.used_domains):
        if any(matching_names(name, [item.name for item in each.inputs]) for each in programs):
            context.used_domains.add(name)
        else:
            context.resolved([name], shared, "--domain")


def _shared_names(programs: Sequence[Program], context: LoadContext) -> list[dict[str, str]]:
    """Return, for each program, the name that each of its inputs has in the comparison."""
    old, new = ([item.name for item in program.inputs] for program in programs)
    old_only, new_only = [name for name in old if name not in new], [name for name in new if name not in old]
    renamed: dict[str, str] = {}
    for own, others, program in ((old_only, new_only, programs[0]), (new_only, old_only, programs[1])):
        # A record that both take holds its own fields: the parameter `age` is not `spouse.age`.
        others = [other for other in others if other.partition(".")[0] not in program.parameters]
        for name in own:
            if fields := matching_names(name, others):  # as `age` is `row.age`
                renamed[name] = resolve_name(name, fields, "in the other target")
    # With several records, `spouse.age` in place of `applicant.age` is a change, and not a new name.
    has_one_record = all(len({name.partition(".")[0] for name in names}) == 1 for names in (old, new))

    def spelling(name: str) -> str:
        if context.rows and (header := context.rows.find(name)) and "." not in name:
            name = header
        return re.sub(r"[\W_]+", "_", name.split(".", 1)[-1] if has_one_record else name).casefold()

    matched = {*renamed, *renamed.values()}
    for name in (name for name in new_only if name not in matched):
        alike = [other for other in old_only if other not in matched and spelling(other) == spelling(name)]
        alike = [other for other in alike if _may_be_respelled(other, name, programs)]
        if len(alike) == 1 and sum(spelling(other) == spelling(name) for other in new) == 1:
            renamed[name] = alike[0]
    found = [{name: renamed.get(name, name) for name in names} for names in (old, new)]
    if old and new and set(found[0].values()).isdisjoint(found[1].values()):
        takes = f"the old one takes {', '.join(old[:6])}, and the new one {', '.join(new[:6])}"
        hint = "inputs are matched by name; compare a function that calls one target under the other's names"
        raise VerifairError("unmatched-inputs", f"the two targets have no input in common: {takes}", hint)
    return found


def _may_be_respelled(old: str, new: str, programs: Sequence[Program]) -> bool:
    """Return whether two names that are spelled alike can be one input, and not two that a caller passes."""
    (old_root, _, old_field), (new_root, _, new_field) = old.partition("."), new.partition(".")
    before, after = (program.parameters for program in programs)
    if old_root != new_root and (old_root in after or new_root in before):
        return False
    if all(any(note.code == "served" for note in each.assumptions) for each in programs):
        return bool(old_field) and old_field == new_field  # a request names each of its values
    # The same row goes to both functions, and `row["Vip"]` does not find its key "vip".
    return not (before and after and old_field and new_field) or old_field == new_field


def _settled_inputs(
    programs: Sequence[Program], alone: Sequence[Program], names: list[dict[str, str]], context: LoadContext
) -> dict[str, Input]:
    """Return the shared input for each name, with the union of the domains that the programs give it."""
    by_name: dict[str, list[Input]] = {}
    for program, first, own in zip(programs, alone, names, strict=True):
        sources = {item.name: item.source for item in first.inputs}
        for item in program.inputs:
            found = dataclasses.replace(item, source=sources.get(item.name, item.source))
            by_name.setdefault(own[item.name], []).append(found)
    shared: dict[str, Input] = {}
    for name, alike in by_name.items():
        first_item = alike[0]
        alike = [item for item in alike if item.source is DomainSource.OPTION] or alike
        domains = [_in_enums_of(first_item.domain, name, item.domain) for item in alike]
        is_agreed = all(repr(domain) == repr(domains[0]) for domain in domains)  # as texts, since NaN != NaN
        domain = domains[0] if is_agreed else _joined(domains)
        # The data's values must stay private, and a guess must not pass for a declaration.
        from_data = (DomainSource.DATA, DomainSource.POPULATION)
        source = min((item.source for item in alike), key=lambda s: (s not in from_data, not s.is_guess))
        if repr(domain) == repr(first_item.domain):
            shared[name] = dataclasses.replace(first_item, name=name, source=source)
        else:
            shared[name] = declare_input(context.terms, name, domain, source)
    return shared


def _joined(domains: Sequence[Domain]) -> Domain:
    """Return the union of the domains. Ranges that meet become one, so that nobody is counted twice."""
    parts: list[Part] = []
    for part in (part for domain in domains for part in domain.parts):
        if isinstance(part, _Range):
            for other in [other for other in parts if isinstance(other, _Range) and _meet(part, other)]:
                parts.remove(other)
                part = dataclasses.replace(part, lo=min(part.lo, other.lo), hi=max(part.hi, other.hi))
        parts.append(part)
    return union(parts)


def _meet(one: _Range, other: _Range) -> bool:
    """Return whether two ranges are of one kind, and have no value between them."""
    step = 0 if isinstance(one, Interval) and one.sort is float else 1
    is_alike = dataclasses.replace(one, lo=other.lo, hi=other.hi) == other
    return is_alike and bool(one.lo <= other.hi + step and other.lo <= one.hi + step)


def _lacking(program: Program, names: Mapping[str, str], shared: Mapping[str, Input]) -> dict[str, Domain]:
    """Return the shared domain of each input that the program was translated on another domain for."""
    wanted = {
        item: _in_enums_of(item.domain, item.name, shared[names[item.name]].domain) for item in program.inputs
    }
    return {item.name: domain for item, domain in wanted.items() if repr(domain) != repr(item.domain)}


def _member_in(own: Domain, name: str, value: object) -> object:
    """Return an enum member as the one of that name in an input's `own` domain, and all else as it is."""
    if not isinstance(value, enum.Enum) or value is Absence.absent:
        return value
    enums = dict.fromkeys(type(each) for each in own.listed if isinstance(each, enum.Enum))
    if type(value) in enums:
        return value
    kind = type(value).__name__
    found = [cls[value.name] for cls in enums if cls.__name__ == kind and value.name in cls.__members__]
    if len(found) != 1:
        message = f"only one of the targets takes `{kind}.{value.name}` for `{name}`"
        raise VerifairError("unmatched-inputs", message, _SETTLE)
    return found[0]


def _in_enums_of(own: Domain, name: str, domain: Domain) -> Domain:
    return Domain(
        tuple(
            Listed(tuple(_member_in(own, name, value) for value in part.values))
            if isinstance(part, Listed)
            else part
            for part in domain.parts
        )
    )


def _with_domains(context: LoadContext, domains: Mapping[str, Domain]) -> LoadContext:
    """Return the context with these domains as further overrides."""

    def settled(name: str, domain: Domain, declared: Domain | None) -> Domain:
        return _in_enums_of(declared or Domain(()), name, domain)  # each load defines the enums anew

    specs = {name: spec for name, spec in context.specs.items() if not matching_names(name, domains)}
    kept = {name: each for name, each in context.domains.items() if not matching_names(name, domains)}
    overrides = {name: functools.partial(settled, name, domain) for name, domain in domains.items()}
    return dataclasses.replace(context, domains=kept | overrides, specs=specs)


def _on_inputs(
    program: Program, alone: Program, names: Mapping[str, str], shared: Mapping[str, Input]
) -> Side:
    """Return the program with the shared variables in place of its own."""
    replacements: dict[Term, Term] = {}
    for item in program.inputs:
        pairs = zip(item.declared_variables, shared[names[item.name]].declared_variables, strict=True)
        replacements |= {own: other for own, other in pairs if own is not other}
    requires = program.requires if program is alone else _first_requirement(program, alone)
    # A frontend has no doubts about a domain that it is given, so those of the first reading are kept.
    program = dataclasses.replace(
        program,
        requires=requires,
        edges={**program.edges, **alone.edges},
        hidden_code=program.hidden_code or alone.hidden_code,
        unknown_surroundings=program.unknown_surroundings or alone.unknown_surroundings,
        unprovable=program.unprovable or alone.unprovable,
    )
    if replacements:
        inputs = replaced_inputs(program, replacements)
        program = dataclasses.replace(with_replacements(program, replacements), inputs=inputs)
    declared = {names[item.name]: item.domain for item in alone.inputs if item.name in names}
    return Side(program, names, declared)


def _first_requirement(program: Program, alone: Program) -> Term:
    """Return whom a program accepts that was translated again, which made it drop some of its constraints.

    Leaving a constraint out only adds people to the comparison. So that is done where it cannot be restated.
    """
    terms, now = program.terms, {item.name: item for item in program.inputs}
    read, replacements, fits = set(variables([alone.requires])), dict[Term, Term](), []
    for item in (item for item in alone.inputs if not read.isdisjoint(item.variables)):
        if (later := now.get(item.name)) is None:
            return program.requires
        if repr(later.domain) == repr(item.domain):
            replacements |= zip(item.declared_variables, later.declared_variables, strict=True)
        elif later.source is DomainSource.OPTION and not any(isinstance(o, Boxed) for o in item.options):
            bound, is_inside = bind(terms, item, later.value)
            replacements |= bound
            fits.append(is_inside)
        else:
            return program.requires
    if not read <= replacements.keys():
        return program.requires
    return terms.and_(program.requires, *fits, substitute(terms, alone.requires, replacements))
