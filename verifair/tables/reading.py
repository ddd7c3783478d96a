"""Reads the cells of one column as the kind of thing that a program or model expects there."""

import enum
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from verifair.errors import VerifairError
from verifair.ir.domains import AnyText, Domain, Interval, literal
from verifair.notes import Caveat
from verifair.tables.column import Column, categories, numbers
from verifair.tables.grid import Grid
from verifair.tables.numbers import Mark, is_number, number_in, telling

_MISSING = frozenset(["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n"])
_TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "1"], True) | dict.fromkeys(
    ["false", "no", "n", "f", "0"], False
)


def _spelling(text: str) -> str:
    return " ".join(text.split()).casefold()


class ColumnReader:
    """`file_marks` gives the other columns' decimal marks."""

    def __init__(
        self,
        grid: Grid,
        position: int,
        expected: Domain | None,
        is_secret: bool,
        file_marks: Callable[[], dict[Mark, str]],
    ) -> None:
        self._grid, self._header, self._file_marks = grid, grid.headers[position].strip(), file_marks
        self._cells = grid.cells.iloc[:, position]
        parts, listed = (expected.parts, expected.listed) if expected else ((), ())
        sorts = {part.sort for part in parts if isinstance(part, Interval)}
        self._is_free = expected is None
        takes_nan = any(value != value for value in listed)
        self._absent = None if None in listed and not takes_nan else math.nan
        self._tells_none = None in listed and takes_nan  # as an encoder does that has seen both
        self._known = [value for value in listed if value is not None and value == value]
        self._takes_text = any(isinstance(part, AnyText) for part in parts)
        self._takes_only_integers = sorts == {int}
        self._takes_range, self._as_floats = bool(sorts), sorts == {float}
        # "NA" may be a country. It stays text for code that takes any, and where a frame has its own NaN.
        keeps_text = not is_secret and (self._takes_text or (self._is_free and grid.is_typed))
        self._markers = frozenset([""]) if keeps_text else _MISSING
        self._codes: Any = None
        self.notes: list[Caveat] = []

    def read(self) -> Column:
        cells = self._cells
        if cells.dtype.kind in "iuf" and (self._takes_range or self._is_free):
            values = cells.to_numpy(float, na_value=np.nan) if cells.hasnans else cells.to_numpy()
            return numbers(values, self._as_floats, self._absent)
        try:
            self._codes, distinct = pd.factorize(cells.to_numpy() if cells.dtype == object else cells)
        except (TypeError, NotImplementedError):
            raise VerifairError(
                "bad-data", f"{self._grid.name}: the cells of {self._header} are not single values"
            ) from None
        raw = [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct.tolist()]
        raw += [""] * bool(self._codes.min() < 0)  # code -1
        if self._takes_range and not self._known and (quick := self._plain_numbers(raw)) is not None:
            return numbers(quick[self._codes], self._as_floats, self._absent)
        values = self._meanings(raw)
        if self._tells_none and cells.dtype == object and (nones := np.equal(cells.to_numpy(), None)).any():  # type: ignore[call-overload]
            self._codes = np.where(nones, len(values), self._codes % len(values))
            present, self._codes = np.unique(self._codes, return_inverse=True)
            values = [[*values, None][code] for code in present]
        if self._is_free and isinstance(cells.dtype, pd.CategoricalDtype):
            return categories(self._codes, values)
        given = [value for value in values if value is not self._absent]
        is_numeric = all(
            type(value) in (int, float) or (self._takes_range and type(value) is bool) for value in given
        )
        if (
            given
            and is_numeric
            and (self._takes_range or self._is_free)
            and all(abs(v) <= 2**53 or type(v) is float for v in given)
        ):
            column = np.array([math.nan if value is self._absent else value for value in values])
            return numbers(column[self._codes], self._as_floats, self._absent)
        return categories(self._codes, values)

    def _plain_numbers(self, raw: list[Any]) -> Any:
        """The usual case, in one step: digits and decimal points, in a file that is separated by commas."""
        if self._grid.separator != "," or "".join(raw).strip("0123456789.-+e"):
            return None
        try:
            values = np.array([float(text or "nan") for text in raw])
        except ValueError:
            return None
        return None if (np.abs(values) >= 2**53).any() else values

    def _meanings(self, raw: list[Any]) -> list[Any]:
        spellings = self._spellings()
        values: dict[int, Any] = {}
        texts: dict[int, str] = {}
        for code, cell in enumerate(raw):
            if not isinstance(cell, bool | int | float | str | enum.Enum):
                cell = str(cell).removesuffix(" 00:00:00")  # a spreadsheet keeps a date as its midnight
            if not isinstance(cell, str) or isinstance(cell, enum.Enum):
                values[code] = self._of_value(cell, spellings)
            elif found := self._known_as(code, cell, spellings):
                values[code] = found[0]
            elif _spelling(cell) in self._markers:
                values[code] = self._absent
                if cell.strip():
                    self.notes.append(
                        Caveat(
                            "read-as-missing",
                            f"{literal(cell.strip())} in {self._header} was read as missing",
                        )
                    )
            else:
                texts[code] = cell if self._grid.is_typed and not self._takes_range else cell.strip()
        values |= self._of_texts(texts, spellings)
        return [values[code] for code in range(len(raw))]

    def _spellings(self) -> dict[Any, list[Any]]:
        """The known values, by each way of writing them."""
        found: dict[Any, dict[Any, None]] = defaultdict(dict)
        for value in self._known:
            forms = [value.name, value.value] if isinstance(value, enum.Enum) else [value]
            forms += [word for word, truth in _TRUTHS.items() if truth is value]
            for form in forms:
                if isinstance(form, str):
                    found[_spelling(form)][value] = None
                    form = number_in(form.strip(), ".")
                if isinstance(form, int | float):
                    found[form][value] = None
        return {form: list(values) for form, values in found.items()}

    def _known_as(self, code: int, text: str, spellings: dict[Any, list[Any]]) -> list[Any]:
        found = spellings.get(_spelling(text), [])
        exact = [
            value
            for form in (text, text.strip())
            for value in found
            if form in (value, getattr(value, "name", value))
        ]
        if len(found) > 1 and not exact:
            raise self._error(
                code,
                f"{literal(text)} could be {' or '.join(map(literal, found))}",
                "spell it as one of them",
            )
        if (
            found
            and type(found[0]) is str
            and text.strip() not in (value.strip() for value in found if type(value) is str)
        ):
            self.notes.append(
                Caveat("respelled", f"{literal(text)} in {self._header} was read as {literal(found[0])}")
            )
        return exact or found

    def _of_value(self, cell: Any, spellings: dict[Any, list[Any]]) -> Any:
        if isinstance(cell, enum.Enum):
            return spellings.get(_spelling(cell.name), [cell.name])[0]
        if len(found := spellings.get(cell) or spellings.get(_spelling(str(cell)), [])) == 1:
            return found[0]
        plain = int(cell) if isinstance(cell, float) and cell.is_integer() and not self._as_floats else cell
        takes_only_text = self._takes_text or (
            self._known and all(type(value) is str for value in self._known)
        )
        return str(plain) if takes_only_text and not self._takes_range else plain

    def _of_texts(self, texts: dict[int, str], spellings: dict[Any, list[Any]]) -> dict[int, Any]:
        """For those that are neither known nor missing."""
        words = {code: text for code, text in texts.items() if not is_number(text.strip())}
        truths = {
            code: _TRUTHS[text.lower()] for code, text in words.items() if text.lower() in ("true", "false")
        }
        takes_words = self._takes_text or any(isinstance(value, str) for value in self._known)
        if self._is_free:
            has_leading_zeros = any(text[0] == "0" and text[1:2].isdigit() for text in texts.values())
            if self._grid.is_typed:
                return self._spelled_alike(texts)
            counts = np.bincount(self._codes[self._codes >= 0])
            if words and 2 * counts[list(words)].sum() < counts[list(texts)].sum():
                code, text = next(iter(words.items()))
                raise self._error(
                    code,
                    f"{literal(text)} is a word among numbers",
                    "correct it, or if the column holds categories, give it a --domain",
                )
            if len(truths) == len(texts) or not (words or has_leading_zeros):
                return truths | self._numbers({c: t for c, t in texts.items() if c not in truths})
            return self._spelled_alike(texts)
        if takes_words and not self._takes_range:
            aliases = {code: spellings.get(number_in(text, "."), []) for code, text in texts.items()}
            matched = {code: found[0] for code, found in aliases.items() if len(found) == 1}
            return matched | self._spelled_alike({c: t for c, t in texts.items() if c not in matched})
        for code, text in words.items():
            if not takes_words and code not in truths:
                expected = (
                    "a number" if self._takes_range else f"one of {', '.join(map(literal, self._known[:8]))}"
                )
                if not (self._takes_range or self._known):
                    raise self._error(
                        code,
                        f"{literal(text)} is for a date or a Decimal, which data cannot give yet",
                        "check a function that takes numbers, and converts them",
                    )
                raise self._error(
                    code,
                    f"{literal(text)} is not {expected}",
                    "correct it, or leave the cell empty if it is missing",
                )
        parsed = self._numbers({code: text for code, text in texts.items() if code not in words})
        return words | truths | {code: self._of_value(number, spellings) for code, number in parsed.items()}

    def _spelled_alike(self, texts: dict[int, str]) -> dict[int, Any]:
        """A program that compares texts can tell `F` from `f`, so for it nothing is guessed."""
        counts = np.bincount(self._codes[self._codes >= 0])
        usual: dict[str, str] = {}
        for code in sorted(texts, key=lambda code: -counts[code]):
            text = texts[code]
            if text != (chosen := usual.setdefault(_spelling(text), text)):
                if not self._is_free:
                    hint = "spell them alike, or if they really differ, list both in --domain"
                    raise self._error(
                        code, f"{literal(text)} differs from {literal(chosen)} only in case or spacing", hint
                    )
                self.notes.append(
                    Caveat("respelled", f"{literal(text)} in {self._header} was read as {literal(chosen)}")
                )
        return {code: usual[_spelling(text)] for code, text in texts.items()}

    def _numbers(self, texts: dict[int, str]) -> dict[int, Any]:
        mark = self._decimal_mark(texts)
        return {code: number_in(text, mark) for code, text in texts.items()}

    def _decimal_mark(self, texts: dict[int, str]) -> Mark:
        shown = telling(texts.values())
        if len(shown) > 1:
            code = next(code for code, text in texts.items() if text == shown[","])
            raise self._error(
                code, f"{shown[',']} has a decimal comma, while {shown['.']} has a point", "use one of them"
            )
        doubtful = {code: text for code, text in texts.items() if "." in text or "," in text}
        has_commas = any("," in text for text in doubtful.values())
        if shown or not doubtful:
            return next(iter(shown), ".")
        code, text = next(iter(doubtful.items()))
        elsewhere, separator = self._file_marks(), self._grid.separator
        is_sheet = separator is None and not self._grid.is_typed  # where numbers as text have any notation
        if (
            not (has_commas or is_sheet)
            and "," not in elsewhere
            and separator != ";"
            and (separator == "," or not self._takes_only_integers)
        ):
            return "."
        for mark, example in elsewhere.items() if len(elsewhere) == 1 else ():
            if separator != (";" if mark == "." else ","):  # a dotted date or a list can look like a number
                self.notes.append(
                    Caveat(
                        "decimal-mark",
                        f"{text} in {self._header} was read as {number_in(text, mark)},"
                        f" going by {example} in another column",
                    )
                )
                return mark
        readings = " or ".join(repr(number_in(text, mark)) for mark in (".", ","))
        raise self._error(
            code,
            f"{text} could be {readings}",
            "save the file without thousands marks, or with a number of decimals other than three",
        )

    def _error(self, code: int, what: str, hint: str) -> VerifairError:
        place = self._grid.place(int(np.argmax(self._codes == code)))
        return VerifairError("bad-data", f"{self._grid.name}, {place}, column {self._header}: {what}", hint)
