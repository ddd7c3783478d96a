"""The exported function's parameters: their names, their annotations, and the values that they refuse."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

from verifair.ir.program.domains import AnyText, Domain, Interval
from verifair_models.export.source import constant, listed, quoted
from verifair_models.model.columns import Column, ColumnDomain
from verifair_models.model.model import Model


class Parameters:
    """Every other name in the module starts with an underscore, and none of these does."""

    def __init__(self, model: Model, declared: list[ColumnDomain]) -> None:
        self._declared, self.columns = declared, model.arguments
        self.names: dict[Column, str] = {}
        for column, _, _ in sorted(
            declared, key=lambda each: _identifier(each.column.name) != each.column.name
        ):
            name = _identifier(column.name)
            while name in self.names.values():
                name += "_"
            self.names[column] = name
        self.arguments = ", ".join(self.names[column] for column in model.arguments)
        texts = [value for each in declared for value in each.column.categories if isinstance(value, str)]
        missing = next(
            text
            for count in range(1, len(texts) + 2)
            if (text := f"{'(' * count}missing{')' * count}") not in texts
        )
        body = "\n".join(self.preamble())
        self.constants = ['_NAN = float("nan")'] * ("_NAN" in body)
        self.constants += [f"_MISSING = {quoted(missing)}"] * any(
            each.column.kind == "category" for each in declared
        )

    def signature(self) -> Iterator[str]:
        for column, domain, _ in self._declared:
            note = f"  # the column {quoted(column.name)}" if self.names[column] != column.name else ""
            yield f"{self.names[column]}: {_annotation(domain)},{note}"

    def preamble(self) -> Iterator[str]:
        """A missing value may be given as None or as NaN."""
        for column, domain, _ in self._declared:
            name = self.names[column]
            refusal = f"    raise ValueError({quoted(f'{column.name} is missing')})"
            if column.kind == "category":
                test = (
                    f"{name} != {name}"
                    if None in column.categories
                    else f"{name} is None or {name} != {name}"
                )
                yield from (
                    f"if {test}:",
                    refusal if "missing" in column.raises else f"    {name} = _MISSING",
                )
                if "other" in column.raises:
                    yield f"elif {name} not in {listed(column.categories)}:"
                    yield f"    raise ValueError({quoted(f'{column.name} is not a known category')})"
            elif column.kind == "number" and any(value is None or value != value for value in domain.listed):
                is_refused = "missing" in column.raises
                yield from (
                    (f"if {name} is None or {name} != {name}:", refusal)
                    if is_refused
                    else (f"if {name} is None:", f"    {name} = _NAN")
                )

    def among(self, column: Column, codes: Iterable[int]) -> str:
        """The condition that a category has one of the codes."""
        name, count, chosen = self.names[column], len(column.categories), set(codes)
        is_open = count in chosen and "other" not in column.raises  # only what is left out can be listed
        named = [code for code in column.usable_codes() if code != count and (code in chosen) != is_open]
        values = ["_MISSING" if code > count else constant(column.categories[code]) for code in named]
        if len(values) == 1 and values != ["None"]:
            return f"{name} {'!=' if is_open else '=='} {values[0]}"
        return f"{name} {'not ' * is_open}in ({', '.join(values)}{',' * (len(values) == 1)})"


def _identifier(name: str) -> str:
    letters = (c if f"a{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    plain = "".join(letters)
    plain = plain if plain == name and not name.startswith("_") else re.sub("_+", "_", plain).strip("_")
    plain = plain if plain.isidentifier() else f"column_{plain}"
    return f"{plain}_" if keyword.iskeyword(plain) or plain == "ValueError" else plain


def _annotation(domain: Domain) -> str:
    options = []
    for part in domain.parts:
        if isinstance(part, Interval):
            ends = [
                f"{word}={end!r}" for word, end in (("ge", part.lo), ("le", part.hi)) if abs(end) != math.inf
            ]
            options.append(
                f"Annotated[{part.sort.__name__}, Interval({', '.join(ends)})]"
                if ends
                else part.sort.__name__
            )
        elif isinstance(part, AnyText):
            options.append("str")
        elif present := [value for value in domain.listed if value is not None and value == value]:
            options.append(f"Literal[{', '.join(map(constant, present))}]")
    return " | ".join(options + ["None"] * any(value is None or value != value for value in domain.listed))
