"""A question for a solver, and how to read its model."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from verifair.ir.terms.term import Assignment, Term


@dataclass(frozen=True)
class Query:
    """An SMT-LIB script for a goal.

    Every input that meets the goal extends to a model of the script, so `unsat` proves that there is none.
    """

    solver: Literal["z3", "bitwuzla", "cvc5"]
    method: str
    script: str  # SMT-LIB, without `check-sat`
    symbols: dict[str, Term]  # the variables, by their names in the script
    decode: Callable[[Term, str], Any]

    def assignment(self, model: dict[str, str]) -> Assignment:
        """Return the values that a solver's model gives to the variables."""
        return {self.symbols[name]: self.decode(self.symbols[name], text) for name, text in model.items()}


class TextCodes:
    """A number for each string that the terms mention. Every other number stands for some other string."""

    def __init__(self, order: Iterable[Term]) -> None:
        texts = [text for term in order if term.sort is str for text in term.range.choices or ()]
        self.codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        self._texts: dict[int, str] = {code: text for text, code in self.codes.items()}

    def text(self, code: int) -> str:
        """Return the string for a number, and make up a new one if the terms mention none."""
        if code not in self._texts:
            names = itertools.chain(["other"], (f"other{number}" for number in itertools.count(2)))
            self._texts[code] = next(name for name in names if name not in self._texts.values())
        return self._texts[code]
