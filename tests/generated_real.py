"""Strategies for programs with classes, decimals, dates, text and the libraries that real rules use."""

from generated import PRELUDE, Writer, function_of

_PRELUDE = (
    PRELUDE
    + """\
import bisect, contextlib, copy, dataclasses, decimal, functools, itertools, logging, operator, re
import numpy as np
import pandas as pd
from abc import ABC, abstractmethod
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Optional
from pydantic import BaseModel, Field, field_validator, model_validator, validate_call

log = logging.getLogger(__name__)

class Money(Decimal):
    def half(self):
        return Money(self / 2)

Money.ONE = Money(1)

class Refused(ValueError):
    def __init__(self, code, why="no"):
        super().__init__(why)
        self.code = code

class Base(ABC):
    rate = 2
    def __init__(self, amount):
        self.__amount = amount
    @property
    def amount(self):
        return self.__amount
    @abstractmethod
    def due(self): ...
    @classmethod
    def of(cls, *args, **keywords):
        return cls(*args, **keywords)

class Flat(Base):
    def due(self):
        return self.amount * self.rate

class Capped(Flat):
    rate = 3
    def __init__(self, amount, cap=4):
        super().__init__(amount + 1)
        self.cap = cap
    def due(self):
        return min(super().due(), self.cap)
    @functools.cached_property
    def twice(self):
        self.cap += 1
        return self.cap * 2

@functools.total_ordering
class Score:
    def __init__(self, points):
        self.points = points
    def __add__(self, other):
        return Score(self.points + other.points) if isinstance(other, Score) else NotImplemented
    def __radd__(self, other):
        return Score(self.points - other)
    def __eq__(self, other):
        return self.points == getattr(other, "points", other)
    def __lt__(self, other):
        return self.points < other.points if isinstance(other, Score) else NotImplemented
    def __len__(self):
        return int(self.points)
    def __getitem__(self, key):
        return self.points * key
    def __iter__(self):
        yield self.points
        yield 1
    def __str__(self):
        return f"<{self.points}>"

@dataclass(order=True, frozen=True)
class Rank:
    major: object
    minor: object = 0

class Logged:
    def __init__(self, items):
        self.items = items
    def __enter__(self):
        self.items.append(7)
        return 2
    def __exit__(self, kind, error, trace):
        self.items.append(8 if kind else 9)
        return kind is KeyError

class Form(BaseModel):
    count: int = Field(ge=-1, lt=3)
    share: Optional[float] = Field(default=None, le=2)
    kind: Literal["a", "b"] = "a"
    @field_validator("count")
    @classmethod
    def doubled(cls, count):
        assert count != 1
        return 6 // (count - 2)
    @model_validator(mode="after")
    def related(self):
        if self.share is not None and self.share < self.count:
            raise ValueError("low")
        return self

@validate_call
def checked(amount: Annotated[Decimal, Field(gt=0, decimal_places=1)], times: int = 2):
    return amount * times

@functools.lru_cache
def step(number):
    return number // 2 + 0.0

def evens(limit):
    for number in range(limit):
        if number == 4:
            return
        if number % 2 == 0:
            yield number
    yield from (7, 8)

def told(action):
    try:
        return action()
    except Refused as error:
        return error.code + len(str(error))

def refuse(code):
    if code > 0:
        raise Refused(code, "why" * 2)
    return code

WEIGHTS = np.array([0.5, -1.0, 2.0])

"""
)

_MODES = ["CEILING", "DOWN", "FLOOR", "HALF_DOWN", "HALF_EVEN", "HALF_UP", "UP", "05UP"]

# {D} is a decimal, {R} a rounding mode, {Y} a date, {S} a `Score` and {F} a NumPy number.
_FORMS = {
    "I": [
        *("int({D})", "round({D})", "math.floor({D})", "math.ceil({D})", "{Y}.year", "{Y}.month", "{Y}.day"),
        *(
            "({Y} - {Y}).days",
            "{Y}.weekday()",
            "len({S})",
            "sum(evens({I} % 7))",
            "told(lambda: refuse({I}))",
        ),
        *("bisect.bisect([0, 2, 1, 5], {N})", "bisect.bisect_left({L}, {N})", "Form(count={I}).count"),
        *(
            "len(str({I}).split('1'))",
            "{D}.as_tuple().exponent",
            "abs(datetime(2001, 3, 1) - datetime(2000, 2, {I})).days",
        ),
    ],
    "N": [
        *(
            "float({D})",
            "float({F})",
            "Flat({N}).due()",
            "Capped.of({N}, cap={N}).due()",
            "{S}.points",
            "{S}[{N}]",
        ),
        *("(Flat if {B} else Capped)({N}).amount", "(lambda c: c.twice + c.twice)(Capped({N}))", "sum({S})"),
        *(
            "math.log({N}, {N})",
            "math.pow({N}, {N})",
            "({N} ** 0.5)",
            "({N} ** -3)",
            "(0.9 ** {N})",
            "round({N}, 2)",
        ),
        *("functools.reduce(operator.sub, {L})", "functools.partial(clamp, hi={N})({N})", "step({I})"),
        *("getattr(box, 'other', {N})", "Form(count={I}, share={N}, kind={T}).share", "math.log10({D})"),
    ],
    "B": [
        *(
            "({D} < {D})",
            "({D} == {N})",
            "({D} >= {N})",
            "bool({D})",
            "({Y} <= {Y})",
            "({Y} == {Y})",
            "bool({S})",
        ),
        *("({S} >= {S})", "({S} != {N})", "({N} < {S})", "(Rank({N}, {I}) < Rank({N}))", "bool({F} > {N})"),
        *(
            "isinstance({D}, Money)",
            "pd.isna({N} if {B} else s)",
            "bool(np.isnan({F}))",
            "hasattr({V}, 'value')",
        ),
        *(
            "bool(re.search('^a|C', {T}))",
            "{T}.strip().lower().endswith(('a', '1'))",
            "({D} in {{1, Decimal('0.5')}})",
        ),
    ],
    "T": [
        "str({D})",
        "format({D}, '.1f')",
        "str({S})",
        "'{{}}:{{k:>3}}'.format({N}, k={I})",
        "('%d %.1f' % ({N}, {N}))",
        "{Y}.isoformat()",
        "format({I}, ',.0f')",
    ],
    "L": [
        "list(evens({I} % 6))",
        "copy.deepcopy({L})",
        "list(itertools.chain({L}, {S}))",
        "[k - m for k, m in itertools.pairwise({L})]",
    ],
    "V": [
        "{D}",
        "{D}",
        "{D}",
        "{Y}",
        "{F}",
        "dataclasses.asdict(Box({N}, xs))",
        "Pair({N})._asdict()",
        "Form(count={I}).model_dump()",
    ],
    "D": [
        *(f"({{D}} {symbol} {{D}})" for symbol in ["+", "-", "*", "*", "/", "/", "//", "%"]),
        *(
            "({D} * {I})",
            "({I} - {D})",
            "({D} / 8)",
            "({D} / 7)",
            "({D} // 3)",
            "({D} ** 2)",
            "(-{D})",
            "abs({D})",
        ),
        *(
            "{D}.quantize(Decimal('0.1'), {R})",
            "{D}.quantize(1, rounding={R})",
            "{D}.to_integral_value({R})",
            "round({D}, 1)",
        ),
        *(
            "Decimal({N})",
            "Decimal(str({N}))",
            "Money({D}).half()",
            "{D}.compare({D})",
            "({D} if {B} else {D})",
        ),
        *(
            "max({D}, {D})",
            "sum([{D}, {D}])",
            "sorted([{D}, {D}])[0]",
            "{D}.sqrt()",
            "checked({N})",
            "checked({D}, {I})",
        ),
    ],
    "R": ["({R} if {B} else {R})"],
    "Y": [
        "({Y} + timedelta(days={I} * 29))",
        "date(2000 + a * 100, {I}, 29)",
        "{Y}.replace(year=2021 + g)",
        "max({Y}, {Y})",
    ],
    "S": ["Score({N})", "({S} + {S})", "({N} + {S})", "({S} if {B} else {S})"],
    "F": [
        *(f"np.{name}({{N}})" for name in ("log", "exp", "sqrt", "abs", "sign")),
        *(
            "np.clip({N}, {N}, {N})",
            "np.maximum({F}, {N})",
            "np.minimum({N}, {N})",
            "np.power({F}, {N})",
            "np.round({F}, 1)",
        ),
        *(
            "({F} + {N})",
            "({N} / {F})",
            "({F} * {F})",
            "({F} ** 2)",
            "({F} ** {N})",
            "max({F}, {F})",
            "WEIGHTS[{I}]",
        ),
    ],
}
_LEAVES = {
    "D": [
        "Decimal(a)",
        "Decimal(a)",
        "Decimal(g)",
        "m",
        "m",
        "Money.ONE",
        *(f"Decimal('{n}')" for n in ("0.25", "-1.5", "2.50", "0.05", "1e26", "0")),
    ],
    "R": [f"decimal.ROUND_{mode}" for mode in _MODES],
    "Y": ["date(2020, 2, 29)", "date(1999, 12, 31)", "date(2000, g + 1, 28 + a)"],
    "S": ["Score(a)", "Score(g)", "Score(2)"],
    "F": ["np.float64(x)", "np.float64(a)", "np.exp(g)"],
}
_BLOCKS = [
    ("try:", "finally:"),
    ("try:", "except Exception:", "else:", "finally:"),
    ("with Logged(box.notes) as q:",),
    ("with contextlib.suppress(ArithmeticError, KeyError):",),
    ("with decimal.localcontext(prec=3):",),
    ("with decimal.localcontext(rounding=decimal.ROUND_UP, prec=2):",),
    ("for q in evens({I} % 6):",),
    ("match {I}, s:", "case (1 | 2, 'a'):", "case (p, None) if {B}:", "case _:"),
    ("match {L}:", "case []:", "case [q]:", "case [1, *ys, int(p)]:"),
    (
        "match {V}:",
        "case Box(q, notes=[]):",
        "case bool() | None:",
        "case {{'a': float(q), **d}}:",
        "case Pair(first=0):",
    ),
]


_ALL_FORMS = {kind: [*Writer.forms.get(kind, [])[::3], *forms, *forms] for kind, forms in _FORMS.items()}


class _RealWriter(Writer):
    forms = _ALL_FORMS
    leaves = Writer.leaves | _LEAVES
    statements = (
        *Writer.statements[::2],
        *["m = {D}", "m += {D}", "log.info('%s', {N})", "print({S}, {V})", "refuse({I})"] * 2,
    )
    blocks = _BLOCKS


def real_program(random):
    writer = _RealWriter(random, numeric=False)
    body = [
        "m = Decimal(a) / 4",
        *writer.block(2),
        f"return {writer.expression('V', 3)}, m, p, q, xs, ys, d, box",
    ]
    return function_of(body, _PRELUDE)


# Pairs of which some agree everywhere, and the others part on a few inputs.
_TWINS = [
    ("(Decimal(u) / 8).quantize(1, {R})", "(Decimal(u) * Decimal('0.125')).quantize(1, {R})"),
    ("(Decimal(u) / 7).quantize(Decimal('0.1'), {R})", "(Decimal(2 * u) / 14).quantize(Decimal('0.1'), {R})"),
    ("int(Decimal(u) / 3)", "u // 3"),
    ("Decimal(u) // 3 * 3 + Decimal(u) % 3", "u"),
    ("Decimal(u) / 3 * 3 >= v", "u >= v"),
    ("Decimal(u) / 3 > Decimal('1.25')", "u > 3"),
    ("float(Decimal(u) / 10)", "u / 10"),
    ("(date(2000, 1, 1) + timedelta(u * 30)).month", "u % 12 + 1"),
    ("(date(2000, 3, 1) + timedelta(u)).day == 29", "u in (-1, 28, 59)"),
    ("math.log(abs(w) + 1) > 1", "abs(w) > 1.72"),
    ("math.log(abs(w) + 1) >= 0", "True"),
    ("math.exp(w) > math.exp(w + 0.5)", "False"),
    ("0.9 ** u < 0.5", "u > 6"),
    ("abs(w) ** 1.5 <= 8", "abs(w) <= 4"),
    ("round(w / 7, 1) > 0.3", "w > 2.45"),
    ("round(w / 7, 1) >= 0.3", "w > 2"),
    ("bool(np.log(w) > 0)", "w > 1"),
    ("float(np.clip(w, -1, 2))", "float(min(max(w, -1), 2))"),
]


def real_decision(random):
    writer = _RealWriter(random, numeric=True)
    numbers = "u, v, w = a * {} + {}, a, x * {} + a".format(*(random.randint(-9, 9) for _ in range(3)))
    return function_of(
        [numbers, writer.fill("return ({}) if g == 1 else ({})".format(*random.choice(_TWINS)), 0)], _PRELUDE
    )
