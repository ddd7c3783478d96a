"""A population as a frontend gives it: a causal model from independent draws to one person's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

from verifair.ir.program.distributions import Distributions
from verifair.ir.program.inputs import Input
from verifair.ir.terms.term import Term
from verifair.ir.values.symbolic import Value
from verifair.runtime.notes import Assumption


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A variable of the causal model that an analysis can set.

    Later terms read the `stand_in`. Replacing that with the `definition` gives the population as it is, and
    replacing it with anything else is an intervention.
    """

    stand_in: Input
    definition: Value


@dataclass(frozen=True)
class Population:
    """A distribution over people, with each field as a function of independent draws."""

    name: str
    fields: Mapping[str, Value]  # by flat, dotted name
    laws: Distributions  # of the continuous draws; every other draw is uniform
    requires: Term  # only those who meet it are in the population
    failures: tuple[tuple[Term, str], ...] = ()  # each condition under which drawing fails, with the reason
    mechanisms: tuple[Mechanism, ...] = ()  # in the order of their definitions
    causes: tuple[tuple[str, str], ...] = ()  # the names of each cause and its effect
    assumptions: tuple[Assumption, ...] = ()
    is_causal: bool = True  # whether it says how the other fields would change if the secret were set
    secret_is_an_input: bool = True  # whether the decision reads the secret only as itself
