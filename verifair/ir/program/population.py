"""A population as a frontend gives it: a causal model from independent draws to one person's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

from verifair.ir.program.distributions import Laws
from verifair.ir.program.inputs import Input
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value
from verifair.runtime.notes import Assumption


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A variable of the model that can be set from outside. Later terms read its stand-in."""

    stand_in: Input
    definition: Value


@dataclass(frozen=True)
class Population:
    name: str
    fields: Mapping[str, Value]  # by flat, dotted name
    laws: Laws
    requires: Term  # only those who meet it are in the population
    failures: tuple[tuple[Term, str], ...] = ()  # where drawing a person goes wrong, and how
    mechanisms: tuple[Mechanism, ...] = ()  # in the order of their definitions
    causes: tuple[tuple[str, str], ...] = ()  # which variable is computed from which, by name
    assumptions: tuple[Assumption, ...] = ()
    is_causal: bool = True  # whether setting the secret means anything to the other fields
    secret_is_an_input: bool = True  # whether the decision reads the secret only as itself
