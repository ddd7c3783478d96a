"""What is known of the request that one run serves, and what the run reveals besides its outcome."""

from dataclasses import dataclass, field, replace
from typing import Any

from verifair.ir.program.program import Program, SideEffect
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value, walk
from verifair.runtime.errors import unsupported
from verifair.runtime.notes import Reason
from verifair_python.objects.run import Run
from verifair_python.objects.unknown_texts import UnknownTexts


@dataclass
class Serving:
    app: Any = None  # the real app, or None where the target is not a handler
    # The parts of what a caller can see and is not compared, by what it is. A secret there blocks a proof.
    unseen: dict[str, list[Value]] = field(default_factory=dict)
    texts: UnknownTexts = field(default_factory=UnknownTexts)
    unsendable: list[Term] = field(default_factory=list)  # conditions on the inputs that no request meets
    # Why a secret may act where no term shows it. Each sentence blocks a proof, unless `--outcome` is given.
    unseen_uses: list[str] = field(default_factory=list)
    reads_its_route: bool = False  # whether the code asks for the request's method or address
    may_debug: bool = False  # whether the app may be served in Flask's debug mode
    doubt: Reason | None = None  # why nothing may be proved, and no requirement may hold

    def applied_to(self, program: Program) -> Program:
        """Return the program, in which these findings block a proof and a requirement alike."""
        effects = [
            SideEffect(
                (*(part for part in parts if isinstance(part, Term)), *self.texts.behind(parts)),
                Reason("not-compared", f"{what} may depend on the secret, and is not compared"),
                False,
            )
            for what, parts in self.unseen.items()
        ]
        inputs = tuple(variable for item in program.inputs for variable in item.variables)
        effects += [SideEffect(inputs, Reason("not-compared", each), False) for each in self.unseen_uses]
        requires = program.terms.and_(program.requires, *map(program.terms.not_, self.unsendable))
        return replace(
            program,
            requires=requires,
            side_effects=(*program.side_effects, *effects),
            hidden_code=program.hidden_code or self.doubt,
            unknown_surroundings=program.unknown_surroundings or self.doubt,
        )


def serving(run: Run, what: str) -> Serving:
    """Return the state of the request, or refuse `what` where there is none."""
    if (state := run.state(Serving)).app is None:
        hint = "give the handler as the target, as in app.py:predict, or the script, as in app.py"
        raise unsupported(f"{what} outside a request", hint)
    return state


def reveal(run: Run, what: str, *values: Value) -> None:
    """Record that the caller can see these values, and whether the run gets here."""
    reveal_values(run, what, *values, *run.machine.conditions)


def reveal_values(run: Run, what: str, *values: Value) -> None:
    """Record that the caller can see these values."""
    state = run.state(Serving)
    parts = [part for value in values for part in walk(run.heap.snapshot(value, as_result=True))]
    state.unseen.setdefault(what, []).extend(parts)
    state.texts = run.state(UnknownTexts)


def doubt(run: Run, sentence: str) -> None:
    """Block any pass for this reason. A violation can still be found."""
    state, place = run.state(Serving), "".join(f" ({span.file}:{span.line})" for span in run.terms.here[:1])
    state.doubt = state.doubt or Reason("not-compared", sentence + place)
