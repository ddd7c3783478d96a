"""Generated functions of a data frame, held to running them in pandas on a frame of everybody.

Women's scores are computed in one way and men's in another. The two agree on most rows, and often on all.
"""

import itertools
import math
import re

import pandas as pd

import verifair
from generated import Writer
from kinds import refused
from support import attempt, in_cpython

VALUES = {
    "sex": ["F", "M"],
    "a": range(-1, 4),
    "f": [-0.5, 0.0, 1.0, 2.5, math.nan],
    "t": ["a", "b", math.nan],
}
DOMAIN = {"sex": '{"F", "M"}', "a": "-1..3", "f": "{-0.5, 0.0, 1.0, 2.5, nan}", "t": '{"a", "b", nan}'}
EVERYBODY = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))


class _FrameWriter(Writer):
    """In a template, {N} is a column of numbers, {B} one of bools, {K} a number, and {W} picks the women."""

    leaves = {  # noqa: RUF012
        "N": ["df.a", 'df["a"]', "df.f", 'df["f"]', 'df.t.map({"a": 1, "b": 2})'],
        "B": ["(df.a > 1)", "(df.f <= 0)", '(df.t == "a")', "df.f.isna()", "df.t.notna()", "(df.a == 3)"],
        "K": ["0", "1", "2", "-1", "3", "0.5", "2.5"],
        "W": ['(df.sex == "F")', '(df["sex"] != "M")', 'df.sex.isin(["F"])', 'df.sex.str.startswith("F")'],
    }
    forms = leaves | {
        "N": [
            *(
                "({N} + {N})",
                "({N} - {K})",
                "({N} * {N})",
                "({N} / 2)",
                "({N} // 2)",
                "({N} % 2)",
                "{N}.abs()",
            ),
            *("{N}.fillna({K})", "{N}.clip({K})", "{N}.round()", "{N}.where({B}, {K})", "{N}.mask({B})"),
            *("{B}.astype(int)", "{N}.replace({K}, {K})", "{N}.combine_first({N})", "({N} / {N})"),
        ],
        "B": [
            *("({N} > {K})", "({N} <= {N})", "({N} != {K})", "({B} & {B})", "({B} | {B})", "(~{B})"),
            *("{N}.between({K}, 2)", "{N}.isin([{K}, {K}])", "{N}.isna()"),
        ],
    }


# Each line has spellings of nearly the same thing, from the columns u and v.
SPELLINGS = [
    [
        "u >= 1",
        "~(u < 1)",
        "u > 0",
        "u.between(1, 99)",
        "u.fillna(0) >= 1",
        'df.index.isin(df.query("u >= 1").index)',
    ],
    ["u == v", "~(u != v)", "(u - v) == 0", "u.eq(v) | u.isna() & v.isna()", "(u <= v) & (u >= v)"],
    [
        "u + v",
        "u.add(v)",
        'df[["u", "v"]].sum(axis=1)',
        'df[["u", "v"]].mean(axis=1) * 2',
        'df[["u", "v"]].values @ np.array([1, 1])',
    ],
    [
        "np.maximum(u, v)",
        "u.where(u > v, v)",
        "u.mask(u < v, v)",
        "u.clip(lower=v)",
        'df[["u", "v"]].max(axis=1)',
        'df[["u", "v"]].apply(lambda r: max(r.u, r.v), axis=1)',
    ],
    [
        "u.fillna(v)",
        "u.combine_first(v)",
        "np.where(u.isna(), v, u)",
        "u.where(u == u, v)",
        "u.where(u > -9, v)",
    ],
    ["u.round()", "np.floor(u + 0.5)", "(u + 0.5) // 1", "np.rint(u)", "u.fillna(0).apply(round)"],
    ["u.fillna(0).astype(int)", "np.trunc(u).fillna(0)", "u.fillna(0) // 1", "np.nan_to_num(u)"],
    ["u // 2", "np.floor(u / 2)", "(u - u % 2) / 2", "np.trunc(u / 2)"],
    ["u // v", "np.floor(u / v)", "u.floordiv(v)", "u.values // v.values"],
    [
        "pd.cut(u, [-9, 0, 2, 99], labels=False)",
        "pd.cut(u, [-9, 1, 3, 99], labels=False, right=False)",
        "np.select([u <= 0, u <= 2], [0, 1], 2)",
        "np.digitize(u, [0, 2], right=True)",
        "(u > 0) * 1 + (u > 2)",
    ],
    [
        "u.map({0: 5, 1: 2}).fillna(u)",
        "u.replace({0: 5, 1: 2})",
        "u.replace(0, 5).replace(1, 2)",
        "u.apply(lambda x: {0: 5, 1: 2}.get(x, x))",
    ],
    [
        "(u > 0) | (v > 0)",
        "(u > 0) + (v > 0)",
        '(df[["u", "v"]] > 0).any(axis=1)',
        "(u > 0) * 1 + (v > 0)",
        "[x > 0 or y > 0 for x, y in zip(u, v)]",
    ],
    [
        "~(u < 1)",
        '(~(u.astype("Float64") < 1)).fillna(True).astype(bool)',
        '(~(u.astype("Float64") < 1)).fillna(False).astype(bool)',
    ],
    ["u != 0", "u.astype(bool)", "u.abs() > 0", "~u.isin([0])"],
    [
        "u",
        "u + 0 * v",
        "u.astype(float)",
        "u - v + v",
        'u.astype("float32").astype(float)',
        "u.fillna(u.mean())",
        'u.groupby(df.sex).transform("max")',
        "u.ffill()",
    ],
]
# Each puts {X} into the women's score and {Y} into the men's.
JOINS = [
    'df["score"] = np.where({W}, {X}, {Y})',
    'df["x"] = {X}\ndf["y"] = {Y}\ndf["score"] = df.x.where({W}, df.y)',
    'df = df.assign(x={X}, y={Y})\ndf["score"] = df.y * 1.0\ndf.loc[{W}, "score"] = df.x * 1.0',
    'df["x"], df["y"] = {X}, {Y}\ndf["score"] = df.apply(lambda r: r.x if r.sex == "F" else r.y, axis=1)',
    'df["x"], df["y"] = {X}, {Y}\ndf["score"] = [r.x if r.sex == "F" else r.y for r in df.itertuples()]',
    'df["score"] = np.select([{W} & {B}], [np.asarray({X})], np.asarray({Y}))',
]
# A small effect of the secret, which the cutoff or the other conditions may hide.
NUDGES = [
    'df["score"] = df.score * 1.0\ndf.loc[{W} & {B} & {B}, "score"] += 0.25',
    'df["score"] = df.score + df.sex.map({{"F": 0.25, "M": 0}})',
    'df["score"] = df.score.mask({W} & {B} & {B})',
    "df = df[~({W} & {B} & {B})]",
    'd = pd.get_dummies(df[["sex"]]).reindex(columns=["sex_M"], fill_value=0)\ndf["score"] -= 0.25 * d.sex_M',
    'score = df.score * 1.0\nalias = score\nalias[{W} & {B} & {B}] = {K}\ndf["score"] = score',
]
ENDINGS = [
    "df.score > {K}",
    "df.score >= {K}",
    "df.score * 1.0",
    'df.score.gt({K}).map({{True: "y", False: "n"}})',
]


def frame_rule(random):
    writer, choose = _FrameWriter(random, numeric=False), random.choice
    spellings = choose(SPELLINGS)
    pair, nudge = random.sample(spellings, 2), random.random() < 0.3
    join = choose(JOINS)
    for mark, text in zip(("{X}", "{Y}"), pair[:1] * 2 if nudge else pair, strict=True):
        join = join.replace(mark, text.replace("{", "{{").replace("}", "}}"))
    lines = ["u, v = {N}, {N}", 'df["u"], df["v"] = u, v', join, *[choose(NUDGES)] * nudge]
    body = writer.fill("\n".join([*lines, f"return {choose(ENDINGS)}"]), choose([0, 1, 1, 2]))
    return "import numpy as np\nimport pandas as pd\n\ndef rule(df: pd.DataFrame):\n    " + body.replace(
        "\n", "\n    "
    )


def outcomes(rule, frame):
    """Return a value for each row that can be compared with `==`, or None if the rule raises."""
    how, column = attempt(rule, frame.copy())
    if how == "raised":
        return None
    cells = column.to_dict()
    return ["NaN" if (cell := cells.get(label, "absent")) != cell else cell for label in frame.index]


def is_unfair(rule, frame):
    """Return whether two rows that differ only in the secret get different outcomes."""
    seen, rest = {}, map(repr, zip(frame.a, frame.f, frame.t, strict=True))
    found = outcomes(rule, frame)
    return found and any(seen.setdefault(key, each) != each for key, each in zip(rest, found, strict=True))


def function_of_a_frame(case):
    source, has_data = frame_rule(case.random), case.random.random() < 0.2
    case.asks(source, has_data)
    domain = {name: text for name, text in DOMAIN.items() if re.search(rf'df(\.|\["){name}\b', source)}
    options = {"domain": domain, "data": EVERYBODY if has_data else None, "show_rows": has_data}
    try:
        result = verifair.check(case.write(source), secret="sex", outcome="result", timeout=3, **options)
    except verifair.VerifairError as error:
        return refused(error)
    assert not result.reason or result.reason.code != "replay-disagrees", result
    # Without gaps, some columns have other dtypes. Either frame has its rows in a random order.
    rule, frame = in_cpython(source), EVERYBODY.sample(frac=1, random_state=case.seed % 2**32)
    if is_unfair(rule, frame) or is_unfair(rule, frame.dropna()):
        assert result.verdict != "proved", result
    elif result.witness:
        people = [
            {name.removeprefix("df."): value for name, value in each.items()}
            for each in result.witness.inputs
        ]
        one, other = (outcomes(rule, pd.DataFrame([EVERYBODY.iloc[0].to_dict() | each])) for each in people)
        assert one != other, result
    return result.verdict
