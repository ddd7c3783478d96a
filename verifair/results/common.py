"""The parts that several results hold: an outcome, the domain of an input, and the population."""

from dataclasses import dataclass
from typing import Any, Literal

from verifair.ir.program.inputs import DomainSource


@dataclass(frozen=True)
class Outcome:
    """What one real run gave: a value, or the class of an exception."""

    returned: Any = None
    raised: type[BaseException] | None = None


@dataclass(frozen=True)
class InputDomain:
    spec: str
    source: DomainSource


@dataclass(frozen=True)
class Population:
    kind: Literal["uniform", "function", "data"]
    name: str | None = None
    size: int | None = None  # the rows of data


def population_report(population: Population | None) -> dict[str, Any] | None:
    if population is None:
        return None
    return {"kind": population.kind, "name": population.name} | (
        {} if population.size is None else {"size": population.size}
    )
