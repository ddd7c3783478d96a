"""Joins two targets into one program, whose first input says which of them decides."""

import contextlib
import enum
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from verifair.compare.callers import broken_calls
from verifair.compare.classes import Renaming, revalued_member
from verifair.compare.shared_inputs import SharedInputs, load_together
from verifair.frontend.protocol import CompositeTarget, LoadContext
from verifair.ir.program.domains import Domain, listing
from verifair.ir.program.inputs import DomainSource, Input, declare_input
from verifair.ir.program.population import Population
from verifair.ir.program.program import Behavior, ExtraOutput, PathCondition, Program, SideEffect
from verifair.ir.terms.builder import Terms
from verifair.ir.terms.term import Term, cone, variables
from verifair.ir.values.symbolic import merge, terms_in
from verifair.runtime.errors import VerifairError
from verifair.runtime.notes import Assumption, Caveat, Reason, gravest
from verifair.semantics.binding import with_replacements
from verifair.targets.frontends import frontend_for, target_name

OLD, NEW = "old", "new"  # the values of the hidden input
# The variables of a hypothetical reading that stand for the occasion of a call, which both targets share.
_OCCASION = ("today", "place in the table")
_MAX_NAMED = 6
_UNCOUNTED = Caveat(
    "changes-beyond-outcome",
    "a change in only an exception's attributes, or in an exit status, is not counted",
)
_ONE_AT_A_TIME = threading.RLock()  # an earlier revision changes the current folder of the whole process

_Run = Callable[[Mapping[str, object]], object]


class Version:
    """One of the two targets."""

    def __init__(self, target: object) -> None:
        self.target, self.label = target, target_name(target)

    def surroundings(self) -> contextlib.AbstractContextManager[object]:
        """Return the context in which the target is read and run."""
        return _ONE_AT_A_TIME

    def load(self, context: LoadContext) -> Program:
        with self.surroundings():
            program = frontend_for(self.target).load(self.target, context)
        if program.population or (program.run is None and not program.hypothetical):
            message = f"{self.label} cannot be run on a given person, so it cannot be compared"
            raise VerifairError("unsupported-target", message, "use `verifair measure` on each")
        return program


class Joined(NamedTuple):
    """What a load has shown of the two targets, apart from their joined program."""

    version: Input  # the hidden input
    names: tuple[str, str]
    warnings: tuple[Caveat, ...]
    probed: frozenset[str]  # OLD or NEW, for each whose frontend has already compared it with the real target


class TargetPair(CompositeTarget):
    """Two targets that are loaded as one. `joined` describes the latest load."""

    joined: Joined

    def __init__(self, old: Version, new: Version, by_name: bool = False) -> None:
        """With `by_name`, it does not matter whether the new target serves the callers of the old one."""
        self.old, self.new, self._by_name = old, new, by_name
        self.__name__ = f"{old.label} and {new.label}"

    def accepts(self, target: object) -> bool:
        return target is self

    def load_population(self, target: object, context: LoadContext, allowed: tuple[str, ...]) -> Population:
        raise NotImplementedError("a pair is never given as a population")

    def load(self, target: object, context: LoadContext) -> Program:
        shared = load_together((self.old.load, self.new.load), context, has_same_callers=not self._by_name)
        terms = context.terms
        version = declare_input(
            terms, _unused_name(shared, context), listing([OLD, NEW]), DomainSource.OPTION
        )
        assert isinstance(version.value, Term)
        is_new = terms.eq(version.value, NEW)
        old, new = shared.old.program, _on_the_same_occasion(shared.old.program, shared.new.program)
        if _has_a_model(old) and _has_a_model(new):
            from verifair.compare.shared_models import with_shared_models  # imports NumPy

            old, new = with_shared_models(old, new)
        renaming = Renaming(old.behavior, new.behavior)
        probed = frozenset(word for word, program in ((OLD, old), (NEW, new)) if program.is_probed)
        broken = broken_calls(shared.old, shared.new, is_likeliest=not context.guesses.reversed_keys)
        effects = [_unseen(effect, version) for effect in _differing(old.side_effects, new.side_effects)]
        warnings = [*broken, *_warnings(shared, context)]
        if any(effect.is_of_an_exception for effect in effects):
            warnings.append(_UNCOUNTED)
        self.joined = Joined(version, (old.name, new.name), tuple(warnings), probed)

        def either(run_old: _Run, run_new: _Run) -> _Run:
            return functools.partial(self._run, shared, renaming, version.name, run_old, run_new)

        extras = {
            name: ExtraOutput(
                merge(terms, is_new, renaming.of_value(other.value), extra.value),
                either(extra.run, other.run),
            )
            for name, extra in old.extras.items()
            if (other := new.extras.get(name))
        }
        absent = dict.fromkeys(old.extras.keys() ^ new.extras.keys(), "only one of the targets has it")
        sides, doubt, notes = (shared.old, shared.new), _revalued_input(shared), list(_assumptions(old, new))
        if broken and self._by_name:
            notes.append(Assumption("by-name", "each target is called in its own way (--by-name)"))
        elif broken:
            sentence = f"{broken[0]}; if the callers change with it, add --by-name"
            doubt = Reason("not-compared", sentence)
        effects += _order_of_rows([old, new], version)

        def renamed(field: str) -> frozenset[str]:
            return frozenset(
                s.names[name] for s in sides for name in getattr(s.program, field) if name in s.names
            )

        return Program(
            old.name if old.name == new.name else f"{old.name} and {new.name}",
            new.span or old.span,
            terms,
            (version, *shared.inputs),
            _joined_behavior(terms, is_new, old.behavior, new.behavior, renaming),
            terms.or_(old.requires, new.requires),
            tuple(notes),
            either(old.run, new.run) if old.run and new.run else None,
            extras=extras,
            absent_extras={**old.absent_extras, **new.absent_extras, **absent},
            runner=old.runner if old.runner == new.runner else "on both",
            unprovable=gravest([old.unprovable, new.unprovable, doubt]),
            hidden_code=old.hidden_code or new.hidden_code,
            unknown_surroundings=old.unknown_surroundings or new.unknown_surroundings or doubt,
            hypothetical=old.hypothetical or new.hypothetical,
            side_effects=(*effects, *_changed_classes(renaming, version)),
            edges=_edges(shared),
            widened=renamed("widened"),
            known_texts=old.known_texts | new.known_texts,
            is_probed=old.is_probed and new.is_probed,
            categorical=renamed("categorical"),
            decimal_context=new.decimal_context,
        )

    def _run(
        self,
        shared: SharedInputs,
        renaming: Renaming,
        hidden: str,
        run_old: _Run,
        run_new: _Run,
        person: Mapping[str, object],
    ) -> object:
        """Run the real target that the person's hidden input names."""
        if person[hidden] == OLD:
            with self.old.surroundings():
                return run_old(shared.old.own_person(person))
        try:
            with self.new.surroundings():
                return renaming.of_real(run_new(shared.new.own_person(person)))
        except BaseException as error:
            if (cls := renaming.of_class(type(error))) is type(error):
                raise
            raise _bare_exception(cls) from None


def _bare_exception(cls: Any) -> BaseException:
    """Return an exception of a class, without running any constructor that the user wrote."""
    built_in = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    error: BaseException = built_in.__new__(cls)
    return error


def _has_a_model(program: Program) -> bool:
    return any(term.op.model for term in cone(terms_in(program.behavior.result)))


def _unused_name(shared: SharedInputs, context: LoadContext) -> str:
    """Return a name for the hidden input that no input and no column of the data has."""
    taken = {part for item in shared.inputs for part in item.name.split(".")}
    name = "version"
    while name in taken or (context.rows and context.rows.find(name)):
        name = f"target_{name}"
    return name


def _on_the_same_occasion(old: Program, new: Program) -> Program:
    """Return the new program with the old one's variables for the day, and for the place in a table."""

    def occasion(program: Program) -> dict[str, Term]:
        behavior, own = program.behavior, {each for item in program.inputs for each in item.variables}
        found = variables([*terms_in(behavior.result), behavior.raised, *(g for g, _ in behavior.cutoffs)])
        return {each.value: each for each in found if each.value in _OCCASION and each not in own}

    if not (old.hypothetical and new.hypothetical):
        return new
    earlier = occasion(old)
    return with_replacements(new, {own: earlier[key] for key, own in occasion(new).items() if key in earlier})


def _joined_behavior(
    terms: Terms, is_new: Term, old: Behavior, new: Behavior, renaming: Renaming
) -> Behavior:
    renamed = [renaming.of_class(cls) for cls in new.exceptions]
    exceptions = tuple(dict.fromkeys([*old.exceptions, *renamed]))
    raised = new.raised
    for number, cls in enumerate(renamed, 1):
        if (joined_number := exceptions.index(cls) + 1) != number:
            raised = terms.ite(terms.eq(new.raised, number), terms.const(joined_number), raised)
    sides = (terms.not_(is_new), old), (is_new, new)
    cutoffs = tuple((terms.and_(is_it, guard), cut) for is_it, each in sides for guard, cut in each.cutoffs)
    # A spot check tries each person on both targets, so a path that they share is listed once.
    paths = dict.fromkeys(PathCondition(*path) for path in (*old.paths, *new.paths))
    result = merge(terms, is_new, renaming.of_value(new.result), old.result)
    return Behavior(result, terms.ite(is_new, raised, old.raised), exceptions, cutoffs, tuple(paths))


def _differing(old: Sequence[SideEffect], new: Sequence[SideEffect]) -> Iterator[SideEffect]:
    """Yield the effects of both targets, except those that are one and the same constant in both."""
    for own, others in ((old, new), (new, old)):
        constants = [effect.constant for effect in others if effect.constant is not None]
        yield from (effect for effect in own if effect.constant not in constants)


def _order_of_rows(programs: Sequence[Program], version: Input) -> Iterator[SideEffect]:
    """Yield an effect if a target sorts the rows that it returns, since one row cannot show its place."""
    if any(each.interface and each.interface.reorders_rows for each in programs):
        sentence = "the order of the rows is not compared; add --outcome result if it does not matter"
        yield SideEffect(tuple(version.variables), Reason("row-order", sentence), is_of_an_exception=False)


def _unseen(effect: SideEffect, version: Input) -> SideEffect:
    """Return the effect as one that may differ between the targets, since nothing compares it."""
    if effect.is_of_an_exception:
        sentence = (
            "only the classes of exceptions are compared, and one has attributes or an exit status;"
            " add --ignore-exceptions"
        )
    else:
        sentence = (
            "a target does something that is not compared, such as writing into its argument or storing a"
            " record; add --outcome result to compare only what it returns"
        )
    reason = Reason(effect.reason.code, sentence)
    return effect._replace(terms=(*effect.terms, *version.variables), reason=reason)


def _changed_classes(renaming: Renaming, version: Input) -> Iterator[SideEffect]:
    """Yield an effect for each class of an outcome that gives its caller other answers on the same fields."""
    for cls, part in renaming.changed_parts():
        is_exception = issubclass(cls, BaseException)
        only = "--ignore-exceptions" if is_exception else "--outcome result"
        sentence = (
            f"{part} of {cls.__name__} has changed, and that is not compared; compare a function that"
            f" uses it, or add {only} if it does not matter"
        )
        yield SideEffect(tuple(version.variables), Reason("not-compared", sentence), is_exception)


def _revalued_input(shared: SharedInputs) -> Reason | None:
    """Return why nothing passes, if a caller who gives an enum by its value now gets another member."""
    before = {shared.old.names[item.name]: item for item in shared.old.program.inputs}
    settled = {item.name for item in shared.inputs if item.source is DomainSource.OPTION}
    for item in shared.new.program.inputs:
        name = shared.new.names[item.name]
        member = name in before and name not in settled and revalued_member(before[name].domain, item.domain)
        if member:
            sentence = (
                f"{member} has another value in the new target, which matters if {name} is stored or sent as"
                f" its value; if callers name the member, list the members with --domain {name}=SPEC"
            )
            return Reason("not-compared", sentence)
    return None


def _edges(shared: SharedInputs) -> dict[str, tuple[object, ...]]:
    """Return the `Program.edges` of both targets, without those that the joined domains hold anyway."""
    domains, found = {item.name: item.domain for item in shared.inputs}, dict[str, dict[str, object]]()
    for side in (shared.old, shared.new):
        for own, values in side.program.edges.items():
            if name := side.names.get(own):
                outside = {repr(value): value for value in values if value not in domains[name]}
                found[name] = found.get(name, {}) | outside
    return {name: tuple(values.values()) for name, values in found.items() if values}


def _assumptions(old: Program, new: Program) -> Iterator[Assumption]:
    """Yield what either program assumes. What only one of them does says which."""
    yield from (note for note in old.assumptions if note in new.assumptions)
    for word, own, other in ((OLD, old, new), (NEW, new, old)):
        for note in (note for note in own.assumptions if note not in other.assumptions):
            # Whom only one of them turns away is compared all the same.
            if note.code not in ("assert", "annotation") or other.requires is not other.terms.true:
                yield Assumption(note.code, f"{word}: {note}", note.about)


def _warnings(shared: SharedInputs, context: LoadContext) -> Iterator[Caveat]:
    """Yield where the two targets disagree about their inputs."""
    old, new = shared.old, shared.new
    for word, own, other in ((OLD, old, new), (NEW, new, old)):
        if alone := [name for name in own.names.values() if name not in other.names.values()]:
            listed = ", ".join([*alone[:_MAX_NAMED], "..."] if alone[_MAX_NAMED:] else alone)
            yield Caveat("one-sided-input", f"only the {word} target takes {listed}")
    differing = [name for name in old.declared if name in new.declared]
    differing = [name for name in differing if _values(old.declared[name]) != _values(new.declared[name])]
    for name in differing[:_MAX_NAMED]:
        # A domain from the data would show its values.
        both = "other values" if context.rows else f"{new.declared[name]} and not {old.declared[name]}"
        sentence = f"the new target expects {both} for {name}; both were given all that either expects"
        yield Caveat("domain-changed", f"{sentence}, which --domain can narrow", name)


def _values(domain: Domain) -> set[str]:
    """Return the parts of a domain in a form that ignores their order."""
    listed = (each.name if isinstance(each, enum.Enum) else repr(each) for each in domain.listed)
    return {*listed, *(str(part) for part in domain.parts if not hasattr(part, "values"))}
