"""Holds the models of pandas to the real library, on frames of one row and of several."""

import math
import random
import warnings

import pytest

import verifair
from frame_rules import DOMAINS, source_of
from support import attempt, in_cpython, on_disk, resources_for, slow_except
from verifair.ir.passes.evaluate import Evaluator
from verifair.ir.program.domains import Absence
from verifair.ir.terms.term import possible_values
from verifair.ir.values.plain import comparable, predicted_outcome, with_python_scalars
from verifair.ir.values.symbolic import terms_in
from verifair.options.commands import CheckOptions
from verifair.options.request import Request
from verifair.targets.load import load_target

pd = pytest.importorskip("pandas")

# Each is the body of a function of `df`, with `;` or `\n` between statements. The last is returned.
EXACT = r"""
df.i + df.f * 2 - df.n
df.i / df.j
df.f / df.n
df.i // df.j + df.i % df.j
df.f // df.j
df.i**2 + df.f**2 + 2**df.j
(df.j + 0.5) ** df.f
df.i * 2**62
-df.f + abs(df.i)
~df.b | (df.i > 0) & (df.s != "a") ^ df.b
df.b + df.b
df.b * 3 + df.i
df.t == "a"
df.t != df.s
df.s > 1
df.s + "x"
df.i.gt(1) & df.f.le(df.j) | df.n.add(1).eq(2)
df.f.round(2) + round(df.n) + df.i.round()
df.f.fillna(0) + df.n.fillna(df.i)
df.n.fillna(0.5)
df.t.fillna("none")
df.f.isna() & df.t.notnull() | pd.isna(df.n)
df.f.where(df.b, df.i)
df.i.where(df.b)
df.i.mask(df.f > 0, 2.0) // 2
df.s.where(df.i > 0, "z")
df.i.clip(0, 2.5) + df.f.clip(lower=df.j) + df.n.clip(upper=2)
df.f.between(0, 2) & df.i.between(-1, df.j, inclusive="neither")
df.t.isin(["a", "c"]) | df.n.isin({3, np.nan}) | df.b.isin([0])
df.s.map({"a": 1, "B": 2})
df.t.map({"a": 0.5, "b": 1, np.nan: 7})
df.n.map({0: "no", 1: "yes"}).fillna("?")
df.t.map({"a": 1, "b": None})
df.s.map({"a": "x", "B": None}).fillna("y")
df.t.map(str.upper, na_action="ignore")
df.s.replace({"a": "B", "B": "a"})
df.n.replace(0, np.nan)
df.i.replace([1, 2], [2, 3])
df.t.replace({"a": 1, "b": 0}) * 2
df.f.astype(int)
df.i.astype(str) + df.s
df.t.astype(str)
df.f.astype(bool) & df.s.astype(bool)
df.u.astype(float)
(df.i * 50).astype("int8")
df.f.astype(np.float32).astype(float)
pd.to_numeric(df.u, errors="coerce")
pd.to_numeric(df.u)
pd.cut(df.f, [0, 1, 2], labels=["lo", "hi"])
pd.cut(df.n, [0, 1, np.inf], labels=False, include_lowest=True)
pd.cut(df.i, [-3, 0, 4], labels=[5, 6], right=False).astype(int)
pd.cut(df.i, [-3, 0, 4], labels=["x", "y"]).map({"x": 1.5, "y": 2}).astype(float)
pd.cut(df.f, [0, 1, 2], labels=["lo", "hi"]).cat.codes
pd.cut(df.i, [2, 1], labels=["x"])
pd.get_dummies(df[["t", "i"]]).reindex(columns=["i", "t_a", "t_z"], fill_value=0).astype(int)
pd.get_dummies(pd.cut(df.i, [-4, 0, 2, 4], labels=["x", "y", "z"]), prefix="p", drop_first=True, dtype=int)
df["s"] = pd.Categorical(df.s, categories=["a", "B", " c ", ""]); pd.get_dummies(df, columns=["s"])
df.s.str.strip().str.upper() + df.s.str[:1]
df.t.str.title().str.len()
df.t.str.contains("A|z", case=False, na=False) | df.s.str.startswith(" ") | df.s.str.contains("c")
df.s.str.replace(r"\s+", "_", regex=True).str.replace("a", "b")
df.s.str[1]
df.i.str.lower()
pd.to_datetime(df.d).dt.year + pd.to_datetime(df.d).dt.dayofweek + pd.to_datetime(df.d).dt.quarter
(pd.Timestamp("2025-01-01") - pd.to_datetime(df.d)).dt.days // 365
pd.to_datetime(df.d) + pd.DateOffset(years=1, months=1)
pd.to_datetime(df.d, format="%Y-%m-%d") + pd.Timedelta(days=1) >= "2000-01-01"
df.loc[df.b, "i"] = 9; df.loc[df.j > 0, "f"] *= 1.5; df
df.loc[df.i > 0, "new"] = df.j; df.loc[df.b, "word"] = "w"; df
m = df.n.isna(); df.loc[m, "n"] = df.loc[m, "j"] / 4; df.n
df.loc[df.b, ["i", "j"]] = 0; df.loc[:, "k"] = df.f; df
df["k"] = 0; df["k"] += df.i; df.loc[df.t == "a", "k"] -= 1; df
x = pd.Series(0.0, index=df.index); x[df.b] = df.f; x += 1; x.loc[df.i > 2] = 5; x
x = df.f.copy(); y = x; x.fillna(3, inplace=True); y
df.fillna({"f": 1, "t": "x"}, inplace=True); df.drop(columns="f", inplace=True); df.t
df.assign(k=df.i + 1, m=lambda d: d.k * 2).rename(columns={"m": "z"}).drop("i", axis=1)
del df["i"]; df.insert(0, "k", df.pop("j")); df
pd.concat([df[["i"]], df.f.rename("g"), df[["s"]]], axis=1).join(df.j.to_frame())
pd.DataFrame({"x": df.i, "y": 1, "z": np.where(df.b, "p", "q")})
df[["i", "f", "n"]].sum(axis=1)
df[["i", "b"]].sum(axis=1)
df[["f", "n"]].max(axis=1) + df[["i", "j"]].min(axis=1)
df[["f", "n"]].mean(axis=1) + df[["f", "t"]].count(axis=1)
(df[["i", "f"]] > 0).any(axis=1) & df[["b", "n"]].all(axis=1)
(df[["i", "j"]] * 2).clip(lower=0).astype(float)
df[df.i > 0]
df.query("0 <= i < j & s != 'a' or not f > 0 and t in ['a']")[["i", "j", "s", "f", "t"]]
(pd.Timestamp.now() - pd.to_datetime(df.d)).dt.days // 365
df.loc[df.b, "f"] * 2
df.dropna(subset=["f", "t"]).reset_index(drop=True)
df.drop(df[df.b].index).i
df["k"] = df[df.b].i; df
p, q = df[df.b].assign(k=1), df[~df.b].assign(k=2); pd.concat([p, q]).sort_values("j")
df.i.apply(lambda x: 1 / x)
df.n.apply(lambda x: "gap" if pd.isna(x) else "low" if x < 2 else "high")
df[["i", "j"]].apply(lambda r: r.i // r["j"], axis=1)
df[["i", "f"]].apply(lambda r: str(r.i), axis=1)
def g(r):\n        r["w"] = "x"; r["k"] = 1; return str(r.copy()["k"])\ndf[["i", "f"]].apply(g, axis=1)
def g(r):\n        r["w"] = r.i > 0; return f"{r.w}{r.i / r.f}"\ndf[["i", "f"]].apply(g, axis=1)
df[["i", "s"]].apply(lambda r, k: pd.Series({"x": r.i + k, "y": r.s}), axis=1, args=(1,))
df[["i", "j"]].apply(lambda r: r.sum() + r.max(), axis=1)
df[["i", "f"]].apply(lambda c: c * 2)
o = []\nfor _, r in df[["i", "s"]].iterrows():\n if r.i: o.append(r.s)\n else: o.append("-")\ndf.assign(k=o)
for k, r in df[["i", "s"]].iterrows():\n df.at[k, "w"] = r.s\n if r.i > 0: df.loc[k, "j"] = 5\ndf
pd.DataFrame([{"x": r.i + 1, "y": r.s} for r in df.itertuples()])
df["k"] = [a * b for a, b in zip(df.i, df.j)]; df
df["k"] = [df.i.iloc[k] + 1 for k in range(len(df))]; df.k
a = np.zeros(len(df)); a += df.f.values * df.i.to_numpy(); a
df.i.values // df.j.values
np.isin(np.char.lower(np.char.strip(np.asarray(df.s).astype(str))).astype("U4"), ["b", "c"])
np.select([df.i < 0, df.b], [1, df.f], default=2) + np.log1p(df.j)
df[["i", "j"]].values @ np.array([2, 3])
if df.b.any(): df.loc[df.b, "i"] = 0\ndf.i
print(len(df), df.f.mean(), df.b.sum(), df.head(), f"{df.s.value_counts()}"); df.i
df.i + pd.api.types.is_numeric_dtype(df.n) + 2 * (df.s.dtype == "int64")
df["k"] = (df.f > 0).astype("Int64"); df["m"] = df.n.astype("Int64"); df[df.b].copy()
df.f.astype("Int64")
df.i.apply(lambda x: ["a", x] if x > 0 else []).apply(len)
df["k"] = df.i.apply(lambda x: {"x": x}); df[["k", "j"]].apply(lambda r: r.k["x"] + r.j, axis=1)
df["k"] = [[x] * 2 for x in df.i]; df["k"].apply(sum)
pd.DataFrame([{"x": [r.i], "y": f"C{r.Index}", "z": r.j} for r in df.itertuples()])[["x", "z"]].z
df[["x", "y"]] = df[["i", "s"]].apply(lambda r: (r.i + 1, r.s), axis=1, result_type="expand"); df
df[["x", "y"]] = df.i.apply(lambda x: pd.Series([x + 1, x / 2])); df.x.astype(str)
df[["x", "y"]] = df[["i", "s"]].apply(lambda r: [r.i, 0.5], axis=1, result_type="expand"); df.x.astype(str)
pd.Categorical(df.s, categories=["a", "B"], ordered=True).codes
(pd.Timestamp("2025-01-01") - pd.to_datetime(df.d)) / pd.Timedelta(days=365)
(pd.Timestamp("2025-01-01") - pd.to_datetime(df.d)).dt.total_seconds() / 7
pd.to_datetime(df.d) + pd.to_timedelta(df.j, unit="D")
df.u.str.extract(r"(\d+)", expand=False).astype(float) + df.t.str.count("a")
df.u.str.split(".").str[1]
df.s.str.split().str.get(-1).fillna("-") + df.t.str.split("a").str[0].fillna("-")
df[["i", "j"]].assign(ii=2).filter(like="i").sum(axis=1)
df.j.rdiv(2) + df.i.rsub(df.f)
x = [df.f.rank(pct=True), df.n.cumsum(), df.i.shift(2), df.f.diff(), df.f.ffill(), df.n.cummax()]; df.i
df["k"] = df.f.rank(pct=True) + df.i.shift(2) + df.f.diff(); df.i
x = [df.groupby(["t", "n"])["f"].transform(k) for k in ("mean", "std", "size", "count", "max")]; df.i
print(df.groupby("t")["f"].mean().round(2), df.t.value_counts(dropna=False).sort_index().head(3) * 100); df.i
print(df.dtypes, df.head().to_string(index=False), df.s.unique().tolist(), df.groupby("s").size() / 2); df.i
df.f.combine_first(df.n) + df.n.combine_first(df.i) + df.i.combine_first(df.f)
df.t.combine_first(df.s)
df[["i", "f", "n"]].idxmax(axis=1) + df[["j", "n"]].idxmin(axis=1)
df[["i", "f", "n"]].std(axis=1)
df[["f", "n"]].var(axis=1, ddof=0) + df[["i", "j"]].std(axis="columns")
df.set_index("s").i.gt(0).values
df.set_index("s").reset_index()[["s", "i"]].assign(k=df.set_index("j", drop=False).j.values)
np.vectorize(lambda x, y: x / 2 if y == "a" else 0.5)(df.i, y=df.s)
np.vectorize(lambda x, k: x + x + k)(df.b, True)
np.vectorize(lambda x: "low" if x < 1 else "higher")(df.f.values)
np.vectorize(lambda x: x * 0.75 if x > 0 else 1, otypes=[int])(df.i)
np.vectorize(lambda x: x if x > 0 else None, otypes=[object])(df.i)
df.iloc[(df.j > 0).values].i
df.i.apply(lambda x: 1 if (pd.NA if x > 0 else x) > -1 else 0)
df.i.apply(lambda x: pd.isna(-((pd.NA if x > 0 else x) * 2 + 1)) + 2 * pd.isna(pd.NA & (x > 1)))
df.i.apply(lambda x: bool(pd.NA | (x > 1)))
df["k"] = df.i + 1; None
np.sum(df[["f", "n"]], axis=1) + np.mean(df[["f", "n"]], axis=1) + np.max(df[["f", "i"]], axis=1)
np.any(df[["f", "n"]], axis=1) ^ np.negative(df.b)
np.clip(df.f, df.n.clip(upper=2), 2) + np.clip(df.i, np.nan, 2)
np.floor_divide(df.i, df.j) + np.remainder(df.i, df.j)
np.nan_to_num(df.i) // df.j.values + np.digitize(df.i, [0, 2]) // df.j.values
df.i.astype("int8") * np.int64(100) + np.multiply(df.i.astype("int8"), np.int64(50))
df.f.astype("float32") * np.float64(1.1)
pd.cut(df.f.astype("float32"), [0, 2.675, 5], labels=False, right=False)
df.s.astype("category").apply(len).astype(int)
""".strip().splitlines()

# `N`, `F`, `B` and `S` are columns of `Int64`, `Float64`, `boolean` and `string`, each with some `pd.NA`.
NULLABLE = r"""
N * 2 - df.i + N
1.5 * N + df.f - F
N * 2**62 + np.int64(3) * N
(N + 1) / df.j + 2 / (F + 3)
N // 2 + df.i % (N + 1) + F // 0.4 + F % -2
B * 3 - B + B * F + (1 - B)
-N + abs(F - 1) + N.sub(2).abs()
pd.DataFrame({"x": df.i}).assign(p=N > 0, q=df.f <= N, r=F != df.f, s=N == F, t=B == df.b, u=N.ge(df.i))
(N == pd.NA) | (B & pd.NA) | (False | B)
df.assign(p=B & (F > 0), q=B | (F > 0), r=B ^ (F > 0), s=~B, t=df.b & B, u=df.b | B, v=True ^ B)
df.assign(p=N.isna(), q=pd.notna(F), r=(N > F).isnull(), s=(B | df.b).notna())
df.assign(p=N.fillna(df.i), q=F.fillna(N), r=B.fillna(False), s=F.fillna(2), t=N.fillna(np.nan))
(F + 1).where(df.b, df.f).fillna(df.f * 2).fillna(df.i) > 0
df.assign(p=N.where(B, 7), q=N.mask(F > 0, df.i), r=F.where(df.b), s=B.mask(df.b, pd.NA), t=B.where(df.b))
df.i.where(B, 7) + df.f.mask(N > 0, 0.5)
df.assign(p=N.clip(1, 2), q=F.clip(lower=0), r=F.clip(upper=0.25), s=F.round(2), t=N.round())
N.between(1, df.j) | F.between(0, 2, inclusive="neither") | df.i.between(N, 3)
df.assign(p=N.isin([0, 3.0]), q=~F.isin({0, 0.5}), r=B.isin([False]), s=N.isin([]))
N.astype(float) + F.astype("float64") + B.astype(float)
(N.astype(float) > 0) | (N.fillna(0).astype(int) > 1)
N.astype(int)
F.astype("int8")
B.astype(bool)
F.astype(bool)
df.assign(p=N.astype("Float64") / 2, q=F.astype("Int64"), r=B.astype("Int64"), s=B.astype("boolean"))
df.n.clip(upper=1).astype("boolean") & df.b.astype("boolean")
df.j.astype("boolean")
df.t.map({"a": True, "b": False}).astype("boolean") | df.b
df.b.astype("Int64") + df.b.astype("Float64") + df.i.astype("Float64")
df[B]
df.loc[~(N > 0), "i"]
df.i[B | (F > 0)]
df.loc[B, "i"] += 9; df.loc[N < 3, "k"] = df.f; df.loc[~B, "w"] = "w"; df
x = df.i.copy(); x[~B] = df.j; x
df.drop(df.index[B]).i
np.where(B, df.i, 0)
np.where((N > 0).fillna(True) | B, "p", "q")
df["k"] = df[df.b].i.astype("Int64"); ~(df.k > 0)
df["k"] = N; x = df[df.b]; (x.k + x.i).astype(int)
df.assign(p=S == "a", q=S < df.s, r=df.s != S, u=S.isin(["a", "c"]), v=S.isna(), w=S + "x" + S)
df.assign(p=S.fillna("z"), q=S.where(df.b, df.s), r=S.replace({"a": "b", "b": np.nan}), u=S.astype(str))
df.assign(p=S.str.upper().str.strip(), q=S.str.len() + 1, r=S.str.contains("a"))
df.s.astype("string").str[1]
~S.str.startswith("a", na=False) & S.str.isalpha()
S.map({"a": "x", "c": "y"}).fillna("-") + N.map({0: "no", 1: "yes"}).fillna("?")
df.f.astype("string") + df.i.astype("string")
df.i[~(S == "a")]
df.assign(p=N.replace(0, pd.NA), q=F.replace([0.5, np.inf], 1), r=N.replace("?", np.nan), s=pd.to_numeric(N))
pd.cut(N, [0, 1, 5], labels=["x", "y"])
df.assign(p=N, q=S).dropna(subset=["p", "q"]).fillna({"p": 1}).astype({"p": "Float64"}).p.dropna()
df.assign(p=N, q=F)[["p", "q"]].fillna(0).clip(lower=1) * 2
df.assign(p=N, q=B)[["p", "q", "s"]].apply(lambda r: r.s if r.q | pd.isna(r.p) else str(r.p is pd.NA), axis=1)
df.assign(p=N, q=S)[["p", "q"]].apply(lambda r: 1 if r.p > 0 and r.q == "a" else 0, axis=1)
df.assign(k=N)[["k", "s"]].apply(lambda r: r.to_dict()["k"] is None, axis=1)
df["k"] = F; df["m"] = [pd.isna(r.k) or r.k > 0 for _, r in df[["k", "s", "i"]].iterrows()]; df.m
df.i + (N.dtype == "Int64") + 2 * pd.api.types.is_numeric_dtype(S) + 4 * (F.dtype == float)
df[["i", "b", "s", "n"]].convert_dtypes().pipe(lambda d: ~(d.n > d.i) | d.b & (d.s == "a"))
df.f.convert_dtypes().pipe(lambda x: (x * 2 - 1).fillna(3) + (x * 0.5).fillna(0.25) + x / 4)
F.convert_dtypes().astype("Float64").fillna(0.5)
df["k"] = N > 0; None
""".strip().splitlines()

OF_ONE_ROW = r"""
df.i.iloc[0] + df.loc[0, "f"] + df.at[0, "j"] + df.f.values[0] + df.j.item()
len(df) + df.shape[1] + len(df[df.i > 0])
df.i.sum() + df.f.sum() + df.j.mean() + df.n.max()
df.iloc[0]["s"] + df.s[0]
df[df.i > 0].j.iloc[0]
if i > 0: df["j"] = 9\ndf.drop(columns="i", inplace=True); df
if i > 0: df["f"] = 9.5\ndf.fillna({"f": 1}, inplace=True); df
x = df.j\nif i > 0: df["j"] = 9\ndf.drop(columns="i", inplace=True); x + df.j
str(df.i[df.b].sum()), np.sum(df[["f", "n"]], axis=1)
(np.array([i]) // df.j).iloc[0], (np.nan_to_num(df.f) > df.j).iloc[0]
df.b.any() and not df.empty and "i" in df.columns
pd.get_dummies(df[["s", "i"]])
pd.get_dummies(df[["s", "i"]], drop_first=True)
pd.get_dummies(df[["s", "i"]]).reindex(columns=["s_a", "i"], fill_value=0)
x = pd.get_dummies(df[["s"]])\nfor c in ["s_a", "s_B"]:\n if c not in x.columns: x[c] = 0\nx[["s_a", "s_B"]]
df.columns = df.columns.str.upper(); df.I + df.J
df.select_dtypes(include="number").fillna(df.i.iloc[0]).f + df.s.str.len()
df["k"] = [df.i.tolist()[0]]; df.to_dict("records")
df[["i", "f"]].values.tolist()
[c for c in df.columns if df[c].dtype == "object" or df["s"].dtype == int]
pd.Series({"x": df.i[0], "y": df.b[0]}).sum()
df[["f", "s"]].drop_duplicates().reset_index(drop=True)
df.drop_duplicates(["i"], keep=False, inplace=True); df[df.i > 0].drop_duplicates()
df.f.fillna(df.f.mode()[0])
df.s.mode().iloc[0], df[df.i > 0].j.mode()[0]
len(df.n.mode()), df.b.mode()[0]
df[["i", "j", "s"]].iloc[0]["i"] / df[["j", "s"]].loc[0].j
df.assign(k=df.n.astype("Int64"))[["k", "s"]].iloc[0].k / df.j.item() is pd.NA
df.set_index("s").i.iloc[0] + np.vectorize(lambda x: x + 1)(df.j.item())
""".strip().splitlines()


@pytest.fixture
def translated(solver):
    def translate(body, is_one_row=False):
        source, names = source_of(body, is_one_row)
        domains = {name if is_one_row else f"df.{name}": DOMAINS[name] for name in names}
        with on_disk(source) as path:
            decider = resources_for(CheckOptions(path, secret="x"), solver).decider()
            program, _ = load_target(f"{path}:rule", Request().with_domains(domains), decider)
        return program, in_cpython(source)

    return translate


def people_of(program, count):
    """Return random people whom the translation follows to the end, each with how it says that they end."""
    behavior, draw = program.behavior, random.Random(0)
    cutoffs = [guard for guard, _ in behavior.cutoffs]
    evaluate = Evaluator([behavior.raised, *cutoffs, *terms_in(behavior.result)])
    variables = [variable for item in program.inputs for variable in item.variables]
    for _ in range(count):
        assignment = {
            variable: draw.choice(possible_values(variable, 100) or _any(variable)) for variable in variables
        }
        known = evaluate(assignment)
        if not any(known[guard] for guard in cutoffs):
            person = {item.name: item.decode(assignment) for item in program.inputs}
            if number := known[behavior.raised]:
                yield person, ("raised", behavior.exceptions[number - 1])
            else:
                yield person, ("returned", predicted_outcome(behavior.result, known))


def _any(variable):
    return ["a", "w"] if variable.sort is str else [variable.sort(1)]


def plain(real):
    return comparable(with_python_scalars(real))


def hold_to_single_rows(program, count=25):
    people = list(people_of(program, count))
    assert len(people) > count / 2
    for person, expected in people:
        with warnings.catch_warnings(action="ignore"):
            how, what = attempt(program.run, person)
        assert (how, plain(what)) == (expected[0], plain(expected[1])), person
    return people


def row_in(result, label, position):
    """Return one row of what a function gives for a frame of several."""
    if isinstance(result, pd.DataFrame):
        return {name: row_in(column, label, position) for name, column in result.items()}
    if not isinstance(result, pd.Series):
        return math.nan if result[position] is None else result[position]
    cell = result.get(label, Absence.absent)
    return math.nan if pd.isna(cell) else cell.to_pydatetime() if isinstance(cell, pd.Timestamp) else cell


@pytest.mark.parametrize("body", slow_except(EXACT + NULLABLE, *EXACT[::4], *NULLABLE[::4]))
def test_a_row_gets_what_pandas_gives_it_alone_and_among_others(body, translated):
    program, real = translated(body)
    people = [pair for pair in hold_to_single_rows(program) if pair[1][0] == "returned"]
    if not people or "reset_index" in body or body.endswith("None"):
        return  # there is no label to find a row by
    rows = [{name[3:]: cell for name, cell in one.items() if cell is not Absence.absent} for one, _ in people]
    people = [pair for pair, row in zip(people, rows, strict=True) if row.keys() == rows[0].keys()]
    frame = pd.DataFrame([row for row in rows if row.keys() == rows[0].keys()])
    with warnings.catch_warnings(action="ignore"):
        together = real(frame)
    for position, (person, (_, expected)) in enumerate(people):
        assert plain(row_in(together, position, position)) == plain(expected), person


@pytest.mark.parametrize("body", OF_ONE_ROW)
def test_a_frame_built_from_one_person_is_exact(body, translated):
    hold_to_single_rows(translated(body, is_one_row=True)[0])


@pytest.mark.parametrize("body", slow_except(NULLABLE, *NULLABLE[1::8]))
def test_nullable_columns_of_one_person_are_exact(body, translated):
    hold_to_single_rows(translated(body, is_one_row=True)[0])


@pytest.mark.parametrize(
    "body",
    [
        "(N / df.j).isna()",
        "N // df.j",
        "F.convert_dtypes().replace(2, 2**53 + 1)",
        "df.s.where(df.i > -3) != S",
        "df.i.where(df.i > -3, pd.NA).apply(lambda x: x is pd.NA)",
        "N > df.f.iloc[0]",
        "F.clip(df.i[0], 2)",
        'df.i.astype("uint64").astype("Int64")',
        "df.s.where(df.i > -3, None).apply(lambda x: x is None)",
        'df["k"] = None if i > 3 else "a"; [r.k is None for _, r in df[["k", "s"]].iterrows()]',
        'pd.Series({"x": None if i > 3 else "a", "y": df.s[0]}).x is None',
        "df.b | df.j.map({0: True, 1: False, 2: True})",
        "df[df.i > -3].assign(k=df.j).k",
    ],
)
def test_an_input_is_given_up_where_pandas_has_special_cases(body, translated):
    hold_to_single_rows(translated(body, is_one_row=True)[0], count=100)


@pytest.mark.parametrize(
    "change",
    [
        'df.fillna({"f": 9}, inplace=True)',
        'df.drop(columns="j", inplace=True); df.loc[df.i < 0, "f"] = 9.5',
    ],
)
def test_a_view_of_a_column_that_a_branch_may_have_replaced_is_still_refused(change, translated):
    with pytest.raises(verifair.VerifairError, match="its memory"):
        translated(f'x = df.f\nif i > 0: df["f"] = 2.5\n{change}; x', is_one_row=True)
