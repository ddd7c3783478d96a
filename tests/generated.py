"""Generates programs in the supported subset."""

import itertools
import re

PRELUDE = """\
import math
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Literal, NamedTuple

class Tier(Enum):
    LOW = 1
    HIGH = 2

class Band(IntEnum):
    A = 0
    B = 3

class Pair(NamedTuple):
    first: object
    second: object = 2

@dataclass
class Box:
    value: object
    notes: list = field(default_factory=list)

    @property
    def double(self):
        return self.value * 2

    def bump(self, by=1):
        self.value += by
        return self.value

RATES = {"a": 2, "b": 0.5, None: -1}
STEPS = (3, -1, 4, 1.5)

def clamp(number, lo=-2, *, hi=3):
    if number < lo:
        return lo
    if number > hi:
        return hi
    return number

def push(items, item):
    items.append(item)
    if len(items) > 4:
        raise OverflowError
    return len(items)

def countdown(n):
    return 0 if n <= 0 else n + countdown(n - 2)

"""

DOMAINS = {
    "g": (0, 1, 2),
    "a": (-3, -2, -1, 0, 1, 2, 3),
    "x": (-1.5, 0.1, 2.5),
    "s": ("a", "b", None),
}
SPECS = {"g": "0..2", "a": "-3..3", "x": "{-1.5, 0.1, 2.5}", "s": '{"a", "b", None}'}
PEOPLE = [dict(zip(DOMAINS, values, strict=True)) for values in itertools.product(*DOMAINS.values())]

_INTS = ["0", "1", "2", "3", "-1", "-2", "5", "7", "True", "Band.B", "2**53 + 1", "10**20"]
_FLOATS = ["0.0", "-0.0", "0.1", "0.5", "1.5", "-2.5", "3.0", "0.7", "1e16", "1e308", "math.inf", "math.nan"]

# In a template, {I} is an int, {N} any number, {B} a condition, {T} a string, {L} a list and {V} anything.
_FORMS = {
    "I": [
        *(f"({{I}} {symbol} {{I}})" for symbol in ["+", "+", "-", "-", "*", "//", "%", "&", "|", "^"]),
        *(
            "(-{I})",
            "(~{I})",
            "abs({I})",
            "({I} << ({I} % 4))",
            "({I} >> a)",
            "({I} ** 2)",
            "({I} if {B} else {I})",
        ),
        *(
            "round({N})",
            "int({N})",
            "math.floor({N})",
            "math.ceil({N})",
            "round({I} * 5, -1)",
            "+{B}",
            "len({L})",
        ),
        *("min({I}, {I})", "clamp({I})", "countdown({I} % 5)", "len({T})", "{L}.count({N})", "push(xs, {N})"),
        *(
            "divmod({I}, {I})[1]",
            "len(range({I} % 5, {I} % 7, 2))",
            "len(d)",
            "len({{{N}, {N}, 1}})",
            "xs.index({N})",
        ),
    ],
    "N": [
        *(f"({{N}} {symbol} {{N}})" for symbol in ["+", "+", "-", "*", "*", "/", "//", "%"]),
        *(
            "{I}",
            "{I}",
            "(-{N})",
            "abs({N})",
            "float({N})",
            "({N} if {B} else {N})",
            "({N} or {N})",
            "({N} and {N})",
        ),
        *(
            "max({N}, {N})",
            "min({L}, default={N})",
            "sum({L})",
            "round({N}, 1)",
            "({N} ** a)",
            "math.sqrt({N})",
        ),
        *(
            "math.log({N})",
            "math.exp({N})",
            "clamp({N}, hi={N})",
            "{L}[{I}]",
            "STEPS[{I}]",
            "RATES[s]",
            "d[{T}]",
        ),
        *(
            "d.get({T}, {N})",
            "d.pop({T}, 0)",
            "d.setdefault({T}, {N})",
            "box.value",
            "box.double",
            "box.bump({N})",
        ),
        *(
            "xs.pop()",
            "Pair({N}).first",
            "(lambda k, m=q: k - m)({N})",
            "inner({N})",
            "sum(d.values())",
            "(q := {N})",
        ),
        *("sum(k * {N} for k in {L} if k > {I})", "max({L}, key=abs)", "Tier({I}).value", "math.fsum({L})"),
        *(
            "next((k for k in {L} if k > {N}), -1)",
            "math.prod({L})",
            "math.copysign(2, {N})",
            "sum([{N}, {N}, {N}], {N})",
        ),
    ],
    "B": [
        *(f"({{N}} {symbol} {{N}})" for symbol in ["<", "<=", ">", ">=", "==", "!="]),
        *("({I} < {I})", "({I} <= {I} < {I})", "({B} and {B})", "({B} or {B})", "(not {V})", "({B} ^ {B})"),
        *(
            "({V} == {V})",
            "(s is None)",
            "({T} == {T})",
            "({N} in {L})",
            "({T} in d)",
            "({N} in range(-1, 4, 2))",
        ),
        *("any(6 // k > {I} for k in {L})", "all({L})", "isinstance({V}, int)", "(xs is ys)", "({T} < {T})"),
        *(
            "(({N}, {I}) < ({N}, {I}))",
            "{T}.startswith('a')",
            "math.isfinite({N})",
            "bool({V})",
            "({{{I}, 1}} <= {{{I}, {I}}} - {{0}})",
        ),
    ],
    "T": [
        *(
            "({T} if {B} else {T})",
            "({T} + {T})",
            "{T}.upper()",
            "(s or 'b')",
            "str({I})",
            "format({N}, '.1f')",
        ),
        *("'-'.join(d)", "{T}[:1]", "('%s' % {I})", "Tier(1 + {B}).name"),
    ],
    "L": [
        *(
            "[{N}, {N}]",
            "({L} + {L})",
            "({L} if {B} else {L})",
            "{L}[{I}:]",
            "{L}[:{I}]",
            "{L}[::-1]",
            "sorted({L})",
        ),
        *(
            "[k + {N} for k in {L} if {B}]",
            "list(range({I} % 4))",
            "[*{L}, {N}]",
            "sorted({L}, key=abs, reverse={B})",
        ),
        *("[i * k for i, k in enumerate({L})]", "[k - m for k, m in zip({L}, {L})]", "list(reversed({L}))"),
        *(
            "([{N}] * ({I} % 3))",
            "list(filter(None, {L}))",
            "list(map(abs, {L}))",
            "box.notes",
            "list(d.values())",
        ),
    ],
    "V": [
        *("{N}", "{N}", "{B}", "{T}", "{L}", "({V}, {V})", "({V} if {B} else {V})", "dict(d)", "Box({N})"),
        *(
            "{{{T}: {N}, {T}: {N}}}",
            "Pair({N}, {T})",
            "{{k: {N} for k in {L}}}",
            "(d | {{{T}: {N}}})",
            "({V} + {V})",
        ),
    ],
}
_LEAVES = {
    "I": ["a", "a", "a", "g", "g", "p", "p", *_INTS],
    "N": ["x", "x", "x", "q", "q", "q", "a", "a", "a", "g", "g", "p", "1", "2", *_FLOATS],
    "B": ["(g == 1)", "(g > 0)", "(a > 0)", "(a % 2 == 0)", "(x < 1)", "(s == 'a')", "(p < 2)", "True"],
    "T": ["'a'", "'b'", "'c'", "''", "(s or 'a')"],
    "L": ["xs", "xs", "ys", "[]", "[a, g]"],
    "V": ["s", "None", "q", "p", "Tier.LOW", "xs"],
}
_STATEMENTS = [
    *("p = {I}", "p += {I}", "p += {I}", "q = {N}", "q += {N}", "q *= {N}", "p, q = {I}, {N}", "late = {N}"),
    *("xs.append({N})", "xs[{I}] = {N}", "ys[0] += {N}", "ys = {L}", "xs += {L}", "del xs[{I}]", "ys.sort()"),
    *(
        "xs.insert({I} % 3 - 1, {N})",
        "xs.remove({N})",
        "d[{T}] = {N}",
        "del d[{T}]",
        "d.update(c={N})",
        "q, *ys = {L}",
    ),
    *(
        "box.value = {N}",
        "box.notes = ys",
        "box = Box({N})",
        "assert {B} or {B}",
        "q = late",
        "p, q = q > 0, p",
    ),
]
_EXITS = ["return {V}", "return {V}", "raise ValueError('no')", "raise KeyError"]


class Writer:
    forms, leaves, statements, blocks = _FORMS, _LEAVES, _STATEMENTS, ()

    def __init__(self, random, numeric):
        self.random = random
        self.numeric = numeric

    def expression(self, kind, depth):
        if depth <= 0 or self.random.random() < 0.25:
            leaves = self.leaves[kind]
            return self.random.choice(leaves[:-3] if self.numeric and kind == "N" else leaves)
        forms = self.forms[kind]
        if self.numeric:
            forms = [form for form in forms if not any(mark in form for mark in _NOT_NUMERIC)]
        return self.fill(self.random.choice(forms), depth - 1)

    def fill(self, template, depth):
        pieces, index = [], 0
        while index < len(template):
            if re.match(r"\{[A-Z]\}", template[index : index + 3]):
                pieces.append(self.expression(template[index + 1], depth))
                index += 3
            else:
                pieces.append(template[index])
                index += 1 + (template[index : index + 2] in ("{{", "}}"))
        return "".join(pieces)

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(depth, in_loop)
        if depth < 2 and self.random.random() < 0.3:
            lines.append(self.fill(self.random.choice(_EXITS + ["break", "continue"] * 2 * in_loop), 1))
        return lines

    def statement(self, depth, in_loop):
        def nested(head, loop=in_loop):
            return [self.fill(head, 2), *(f"    {line}" for line in self.block(depth - 1, loop))]

        def maybe(head):
            return nested(head) if self.random.random() < 0.4 else []

        if self.blocks and depth > 0 and self.random.random() < 0.3:
            heads = self.random.choice(self.blocks)
            if heads[0].startswith("match"):
                return [
                    self.fill(heads[0], 1),
                    *(f"    {line}" for head in heads[1:] for line in nested(head)),
                ]
            return [line for head in heads for line in nested(head)]
        kind = self.random.randrange(12) if depth > 0 else 11
        if kind < 3:
            return nested("if {B}:") + maybe("elif {B}:") + maybe("else:")
        if kind == 3:
            heads = [
                "for k in range({I} % 4):",
                "for k in range(a, 2):",
                "for q in list({L}):",
                "for p in (g, 2):",
            ]
            return nested(self.random.choice(heads), True) + maybe("else:")
        if kind == 4:
            head, *body = nested(f"while n{depth} < 3 and {{B}}:", True)
            return [f"n{depth} = 0", head, f"    n{depth} += 1", *body, *maybe("else:")]
        if kind == 5:
            caught = self.random.choice(["Exception", "(LookupError, ValueError)", "ArithmeticError"])
            return nested("try:") + nested(f"except {caught}:") + maybe("else:")
        return [self.fill(self.random.choice(_STATEMENTS[:7] if self.numeric else self.statements), 2)]


_NOT_NUMERIC = (
    "{L}",
    "{T}",
    "{V}",
    "xs",
    "d.",
    "box",
    "log",
    "exp",
    "copysign",
    "** a",
    ">> a",
    "<<",
    ", 1)",
    "Tier",
)
_START = [
    "p, q, xs, d, box = a, x, [1, a], {'a': 1, 'c': g}, Box(2)",
    "ys = xs",
    "def inner(k):",
    "    nonlocal p",
    "    p += 1",
    "    return k + p",
    "if a == 3:",
    "    late = 1",
]


def function_of(lines, prelude=PRELUDE):
    return prelude + "def rule(g, a, x, s):\n" + "".join(f"    {line}\n" for line in _START + lines)


def program(random):
    """Return a program that returns all its state, so that any wrong step shows."""
    writer = Writer(random, numeric=False)
    return function_of([*writer.block(2), f"return {writer.expression('V', 3)}, p, q, xs, ys, d, box"])


# Two ways to compute nearly the same thing from ints u and v and a number w. Some pairs always agree,
# and the others part on a few inputs, through one detail of Python.
_TWINS = [
    ("u // -2", "-((u + 1) // 2)"),
    ("u // -2", "-(u // 2)"),
    ("u % -3", "-(-u % 3)"),
    ("v and (u // v) * v + u % v", "v and u"),
    ("u * 2 + v * 4 > 5", "3 * u + 6 * v >= 9"),
    ("u * 2 + v * 4 > 5", "3 * u + 6 * v > 9"),
    ("u + v == 2", "4 - 2 * v == 2 * u"),
    ("(u | v) + (u & v)", "u + v"),
    ("u * (v + 1)", "u * v + u"),
    ("round(u / 2)", "(u + 1) // 2"),
    ("int(u / 4)", "u // 4"),
    ("math.floor(u / 4)", "u >> 2"),
    ("u * 0.1 + v * 0.2 >= 0.3", "u + 2 * v >= 3"),
    ("u * 0.1 + 0.01 >= 0.25", "u * 0.1 >= 0.25"),
    ("w * 2 > u", "w > u / 2"),
    ("w + 0.1 - 0.1", "w"),
    ("w + w", "w * 2"),
    ("w / 10", "w * 0.1"),
    ("max(w, u)", "-min(-w, -u)"),
    ("math.ceil(w)", "-math.floor(-w)"),
    ("round(w)", "math.floor(w + 0.5)"),
    ("not w < u", "w >= u"),
    ("math.sqrt(abs(w)) > 1.25", "abs(w) > 1.5625"),
    ("w * w >= 0", "True"),
]
_BLURRED = [
    "w + g * 0.01 > u + 0.3",
    "(u * 3 + g) // 3",
    "round(w + g / 16) >= v",
    "w * (g + 1) >= u * (g + 1)",
    "u * (g + 2) + v * (g + 2) > 3 * (g + 2)",
    "u * 2 + (g == 2) > v * 2 + 1",
    "(u + g) % 7 == 5 and v > 2",
    "[u, w, s][: 2 + (g > v + 5)]",
]


def decision(random):
    """Return a program that reads the secret `g`. About half are fair all the same."""
    writer = Writer(random, numeric=random.random() < 0.8)
    body = writer.block(2) if random.random() < 0.3 else []
    body.append(writer.fill("u, v, w = {I}, {I}, {N}", 2))
    if random.random() < 0.85:
        body = [re.sub(r"\bg\b", "p", line) for line in body]
    ending = "({}) if g == 1 else ({})".format(*random.choice(_TWINS))
    return function_of([*body, f"return {random.choice([ending] * 16 + _BLURRED + ['u'])}"])
