"""The verdicts and refusals that functions of a data frame get."""

import pickle
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest

import verifair
from frame_rules import DOMAINS, source_of
from support import in_cpython, on_disk, refusal, verdict

pd = pytest.importorskip("pandas")

# Each is refused.
NOT_ON_NULLABLE = r"""
N ** 2
N + df.n
N + df.i.values
N & 1
B + B
N.fillna(0.5)
N.clip(0.5)
N.isin([0, np.nan])
N.astype(str)
N.astype("boolean")
N.values
N.sum()
N.map(str)
S.apply(len)
S == 1
S.fillna(0)
S.astype(float)
np.column_stack([N, F])
np.asarray(N)
N.apply(lambda x: x)
df[N]
df.iloc[B]
df.i.values[B]
x = df.i.values.copy(); x[B] = 0; x
np.maximum(N, 1)
np.where(N, 1, 0)
np.where(df.b, N, 0)
np.select([B], [1])
df.i.where(df.b, N)
df.i.add(N)
x = df.i.copy(); x.where(B, 0, inplace=True); x
x = N; x.fillna(0, inplace=True); x
x = df.i.copy(); x += N; x
df.loc[df.b, "i"] = N; df
df["k"] = N; df.loc[df.b, "k"] = 0; df
df["k"] = N; df[["k", "i"]].apply(lambda r: r.i, axis=1)
df["k"] = N; df[["k", "i"]].sum(axis=1)
""".strip().splitlines()

ACROSS_ROWS = r"""
df.i - df.i.mean()
df.f.fillna(df.f.median())
df.i / len(df)
df.i.rank()
df[["i"]].drop_duplicates()
df.i + df.i.mode()[0]
df.i / df.s.nunique()
df.s.map(df.s.value_counts())
df.head()
df["k"] = df.s.unique(); df
for k in df.index:\n if "w" in df: df.at[k, "j"] = 0\n df.at[k, "w"] = df.i[k]\ndf
df.i.shift()
df.i.cumsum()
df.f.ffill()
df[df.i.diff() > 0].j
df.groupby("s")["i"].transform("mean")
df.s.map(df.groupby("s")["i"].mean())
df.i * (df.s.value_counts() * 2)
df.i.iloc[0]
df.i - np.mean(df.i)
df.i * df.b.any()
df.groupby("s").i.transform("max")
pd.cut(df.i, 3, labels=False)
pd.qcut(df.i, 2, labels=False)
df[["i", "j"]].std()
df[["i", "j"]].idxmax()
np.vectorize(lambda x: 0 if x < 0 else x / 2)(df.i)
df.f.convert_dtypes().fillna(0.5)
df.i.values[df.sort_values("j").b]
df.index[df.sort_values("j").b]
df.iloc[df[df.b].index]
x = df.set_index("s"); x.drop(x[x.b].index)
x = df.set_index("s"); x["k"] = x[x.b].i; x.k
df.reset_index()
pd.get_dummies(df[["s"]])
pd.get_dummies(df[["s"]], drop_first=True)
df.s.astype("category").cat.codes
df.i + pd.Series(df.j.values)
df["k"] = df[df.b].i.values; df
df["k"] = df.sort_values("j").i.values; df
df["k"] = np.digitize(df.sort_values("j").i, [0]); df
df["k"] = np.interp(df[df.b].i, [0, 1], [0, 2]); df
df[df.b].reset_index(drop=True).i + df.j
df.sort_values("gender").i
if (df.gender == "F").sum() > 5: raise ValueError\ndf.i
total, out = 0, []\nfor x in df.i:\n total += x; out.append(total)\ndf["k"] = out; df
last, out = None, []\nfor x in df.i:\n out.append(last is None); last = x\ndf["k"] = out; df
out = []\nfor x in df.i:\n if x > 0: y = 1\n out.append(y)\ndf["k"] = out; df
out = []\nfor x in df.i: out.append(len(out))\ndf["k"] = out; df
for x in df.i: pass\ndf.j + x
for x in df.i:\n if x > 0: break\ndf.j
for x in df.i: df["j"] = x\ndf
seen = set(); df.i.apply(lambda x: x in seen or bool(seen.add(x)))
df.i + sum(df.j)
df.i * any(x > 0 for x in df.j)
df["k"] = [k for k, x in enumerate(df.i)]; df
df.s.apply(lambda x: len(df[df.s == x]) == len(df))
out = []\nfor x in df.i: out.append(df.j + x)\nout
np.array(["no" if x > 0 else 1 for x in df.i]) == "1"
(df.sort_values("j").i + df.j).values
pd.get_dummies(df.s.astype("category").map({"a": 1, "B": 1, "": 0, " c ": 2}).to_frame())
""".strip().splitlines()

# In pandas 2 at least, each of these changes what it returns through another object.
THROUGH_A_VIEW = r"""
x = df[["i", "j"]]\nfor _, r in x.iterrows(): r["i"] = r["j"]\nx
x = df[["i", "j"]]; y = x.values; x.loc[x.j > 0, "i"] = 9; y[:, 0]
x = np.asarray(df.i); df.loc[df.b, "i"] = 9; x
x = pd.to_numeric(df.i); df.loc[df.b, "i"] = 9; x
x = df[:]; df.loc[df.b, "i"] = 9; x
x = df.i.to_frame(); df.loc[df.b, "i"] = 9; x
x = df.f; df.fillna({"f": 9}, inplace=True); x
x = df.i; df.rename(columns={"i": "k"}, inplace=True); df.loc[df.b, "k"] = 9; x
""".strip().splitlines()


@pytest.mark.parametrize("body", ACROSS_ROWS)
def test_what_depends_on_other_rows_is_refused(body, shared_solver):
    source, names = source_of(body)
    domains = {f"df.{name}": DOMAINS[name] for name in names} | {"df.gender": '{"F", "M"}'}
    with on_disk(source) as path:
        error = refusal(path, domain=domains)
    assert "other rows" in error.message
    assert error.span and error.hint


@pytest.mark.parametrize(
    "body",
    [
        *NOT_ON_NULLABLE,
        'df["k"] = df.i.apply(lambda x: [x]); df.sort_values("k")',
        'df["k"] = df.i.apply(lambda x: [x]); df.loc[df.b, "j"] = df.k; df.j',
        "df.i.apply(lambda x: [x]) == 1",
    ],
)
def test_what_is_not_modeled_of_lists_and_nullable_columns_is_refused(body, shared_solver):
    source, names = source_of(body)
    domains = {f"df.{name}": DOMAINS[name] for name in names} | {"df.gender": '{"F", "M"}'}
    with on_disk(source) as path:
        message = refusal(path, domain=domains).message
    assert re.search("computing with|nullable dtype|`iloc` with a Series", message) and "Cell" not in message


@pytest.mark.parametrize("body", THROUGH_A_VIEW)
def test_a_change_through_shared_memory_is_refused(body, shared_solver):
    source, names = source_of(body)
    domains = {f"df.{name}": DOMAINS[name] for name in names} | {"df.gender": '{"F", "M"}'}
    with on_disk(source) as path:
        assert "its memory" in refusal(path, domain=domains).message


@pytest.mark.parametrize("dtype", ["uint8", "float32", "Int8", pd.CategoricalDtype([70, 20], ordered=True)])
@pytest.mark.parametrize("black_box", [False, True])
def test_a_dtype_of_the_data_that_computes_differently_is_refused(dtype, black_box, shared_solver):
    data = pd.DataFrame({"gender": ["F", "M"], "i": [20, 70]}).astype({"i": dtype})
    with on_disk(source_of('(df.i - 65 > 100) & (df.gender == "F")')[0]) as path:
        assert (
            "which `df.i` has in the data"
            in refusal(path, data=data, black_box=black_box, trust=True).message
        )


def test_a_secret_that_is_a_band_of_a_column_which_is_read_is_refused(shared_solver):
    data = pd.DataFrame({"gender": ["F"] * 15 + ["M"] * 15, "i": range(30)})
    with on_disk(source_of("df.i > 14")[0]) as path:
        assert refusal(path, data=data).code == "secret-not-taken"


def check(body, data, **options):
    with on_disk(source_of(body)[0]) as path:
        return verifair.check(path, secret="gender", data=data, **options)


def with_gaps(**dtypes):
    columns = {"gender": ["F", "M"] * 2, "i": [10, 30, 50, None], "t": ["a", "b", None, "a"]}
    return pd.DataFrame(columns).astype(dtypes)


# A NaN is selected by both masks, and `pd.NA` only by the one for women.
NA_MATTERS = 'df.i.isna()[~(df.i < 18) | df.i.isna() & (df.gender == "F")]'


@pytest.mark.parametrize(
    ("body", "dtypes"),
    [
        (NA_MATTERS, {"i": "Int64"}),
        (NA_MATTERS, {"i": "Float64", "gender": "string"}),
        ('df.i.isna()[(df.t != "a") | df.t.isna() & (df.gender == "F")]', {"t": "string"}),
        ('df.apply(lambda r: int(r.gender == "F" and r.i > 99), axis=1)', {"i": "Int64"}),
    ],
)
def test_the_nullable_dtypes_of_the_data_decide_the_verdict(body, dtypes):
    assert check(body, with_gaps()).verdict == "proved"
    assert check(body, with_gaps(**dtypes)).verdict == "violated"


def test_nullable_dtypes_come_from_parquet_and_outlast_a_domain(tmp_path):
    pytest.importorskip("pyarrow")
    with_gaps(i="Int64").to_parquet(path := tmp_path / "people.parquet")
    assert check(NA_MATTERS, path).verdict == "violated"
    assert check(NA_MATTERS, path, domain={"df.i": "{1, 10, 30, 50, nan}"}).verdict == "violated"
    assert check(NA_MATTERS, path, black_box=True, trust=True).verdict == "violated"
    assert check("(df.i > 18).fillna(False)", path).verdict == "proved"


def test_a_row_of_nullable_data_has_pd_na():
    source = 'import pandas as pd\ndef rule(r: pd.Series):\n    return int(r.gender == "F" and r.i > 99)'
    with on_disk(source) as path:
        assert verifair.check(path, secret="gender", data=with_gaps()).verdict == "proved"
        assert verifair.check(path, secret="gender", data=with_gaps(i="Int64")).verdict == "violated"


def test_finding_rows_by_label_needs_labels_that_do_not_repeat():
    # Only a row that shares its label with a child gets `k` without being one.
    body = (
        'df["k"] = 0; df.loc[df[df.i < 18].index, "k"] = 1; (df.k == 1) & (df.i >= 18) & (df.gender == "F")'
    )
    data = with_gaps()
    assert check(body, data).verdict == "proved"
    assert "no label repeats" in str(check(body, None).reason)
    assert check(f"df = df.reset_index(drop=True); {body}", data.set_axis([0, 1, 0, 1])).verdict == "proved"
    with pytest.raises(verifair.VerifairError, match="label that may repeat"):
        check(body, data.set_axis([0, 1, 0, 1]))


def test_an_index_made_of_the_secret_is_refused():
    with pytest.raises(verifair.VerifairError, match="index that depends on the secret"):
        check('df.assign(ok=df.gender == "F").set_index("ok").i', with_gaps())
    assert check('df.set_index("t").i > 18', with_gaps()).verdict == "proved"


def test_a_proof_covers_text_as_objects_and_in_its_own_dtype():
    body = '(df.gender == "F") & (df.t.dtype != object)'
    is_pandas_3 = pd.Series(["a"]).dtype != object
    assert check(body, with_gaps()).verdict == ("unknown" if is_pandas_3 else "proved")
    assert check("(df.i > 18) & (df.t.dtype != object)", with_gaps()).verdict == "proved"


@pytest.mark.parametrize(
    ("parameter", "result", "verdict"),
    [
        ('name: str = "i"', "df[name] > 18", "proved"),
        ('name="gender"', 'df[name] == "F"', "violated"),
        ("day: pd.Timestamp", '(day - pd.Timestamp("2020-01-01")).days > df.i', "proved"),
        (
            "day: pd.Timestamp | None = None",
            '(df.gender == "F") & (day is not None and day.month == 2)',
            "violated",
        ),
    ],
)
def test_parameters_beside_the_frame(parameter, result, verdict):
    with on_disk(
        f"import pandas as pd\ndef rule(df: pd.DataFrame, {parameter}):\n    return {result}"
    ) as path:
        assert verifair.check(path, secret="gender", data=with_gaps()).verdict == verdict


@pytest.mark.parametrize(
    "definition",
    [
        "@np.vectorize\ndef fee(age, sex): return {}",
        "fee = np.vectorize(lambda age, sex: {}, otypes=[float])",
    ],
)
@pytest.mark.parametrize(
    ("fee", "verdict"), [("age * 2.0", "proved"), ('age * (1.5 if sex == "F" else 2.0)', "violated")]
)
def test_a_module_may_vectorize_a_function(definition, fee, verdict):
    source = source_of("fee(df.i, df.gender)")[0] + "\n" + definition.format(fee)
    with on_disk(source) as path:
        assert verifair.check(f"{path}:rule", secret="gender", data=with_gaps()).verdict == verdict


def test_a_figure_covers_how_a_dot_product_rounds_among_other_rows():
    np, draw = pytest.importorskip("numpy"), random.Random(0)
    table, weights = np.array([[draw.random() for _ in range(7)] for _ in range(64)]), np.arange(1, 8) / 7
    alone = np.array([(row[None] @ weights)[0] for row in table])
    if not len(moved := np.flatnonzero(np.asfortranarray(table) @ weights != alone)):
        pytest.skip("this CPU rounds every row alike")
    data = pd.DataFrame(table[[moved[0]] * 2], columns=list("abcdefg")).assign(gender=["F", "M"])
    score = f"df[list('abcdefg')].values @ np.array({weights.tolist()})"
    with on_disk(source_of(f"{score} == {alone[moved[0]].item()!r}")[0]) as path:
        result = verifair.measure(path, secret="gender", data=data)
    assert any("many people at once" in str(each) for each in result.warnings)
    with on_disk(source_of(f"{score} == {alone[moved[0]].item()!r}")[0]) as path:
        result = verifair.measure(path, secret="gender", data=data, require="parity_ratio >= 0.8")
    assert result.verdict == "unknown" and "fault" not in str(result.reason)
    with on_disk(source_of(f"{score} > 0.1")[0]) as path:
        result = verifair.measure(path, secret="gender", data=data, require="parity_ratio >= 0.8")
    assert result.verdict == "holds", result.reason


@pytest.mark.parametrize(
    ("method", "operator", "a", "b", "plain"),
    [
        ("df.a.floordiv(df.b)", "df.a // df.b", 2, 0, "1..9"),
        ("df.a.mod(df.b)", "df.a % df.b", 2, 0, "1..9"),
        ("df.a.eq(df.b)", "df.a == df.b", None, None, '{"x", "y"}'),
    ],
)
def test_a_method_on_two_columns_is_not_always_its_operator(write, method, operator, a, b, plain):
    source = "import numpy as np, pandas as pd\ndef rule(df: pd.DataFrame):\n"
    source += f"    return np.where(df.gender == 1, {method}, {operator})"
    woman, man = in_cpython(source)(pd.DataFrame({"gender": [0, 1], "a": a, "b": b}))
    assert woman != man
    asked = {"secret": "gender", "domain": {"gender": "0..1", "a": plain, "b": plain}}
    assert verifair.check(write(source), **asked).verdict == "proved"
    asked["domain"] |= dict.fromkeys("ab", "0..99999" if a else '{"x", None}')
    result = verifair.check(write(source), **asked)
    assert result.verdict == "violated" or "the method for" in result.reason


def is_unfair_in_pandas(body, data):
    """Return whether some row's outcome changes with its own gender, in a call on the whole frame."""
    rule, genders = in_cpython(source_of(body)[0]), list(data.gender.unique())
    for row in range(len(data)):
        frames = [data.copy() for _ in genders]
        for frame, gender in zip(frames, genders, strict=True):
            frame.loc[row, "gender"] = gender
        if len({repr(list(rule(frame))[row]) for frame in frames}) > 1:
            return True
    return False


def two_people(**columns):
    return pd.DataFrame({"gender": ["F", "M"], "i": [1, 9]} | columns)


WOMAN = '(df.gender == "F")'
CATEGORIES, DAYS = pd.Categorical(["F", "M"]), pd.to_datetime(["2020-01-01", "2020-01-02"])
STORED = [
    (
        'pd.get_dummies(df).reindex(columns=["gender_2"], fill_value=0).gender_2 > 0',
        {"gender": pd.Categorical([1, 2])},
    ),
    (f'{WOMAN} & ("gender" in df.select_dtypes("category"))', {"gender": CATEGORIES}),
    ("df.gender.cat.codes", {"gender": CATEGORIES}),
    (f'{WOMAN} & (df.z.astype(str) == "1.0")', {"z": [1.0, 2.0]}),
    (f"{WOMAN} & (df.z != 1) & (df.z != 2)", {"z": ["1", "2"]}),
    ('df.apply(lambda r: r.gender == "F" and not r.z, axis=1)', {"z": pd.Series(["a", None], dtype=object)}),
    (f"{WOMAN} & pd.api.types.is_datetime64_any_dtype(df.z) & (df.z.dt.day == 1)", {"z": DAYS}),
]


@pytest.mark.parametrize(("body", "columns"), STORED)
def test_a_frame_has_the_dtypes_of_the_data(body, columns, shared_solver):
    assert is_unfair_in_pandas(body, two_people(**columns))
    assert check(body, two_people(**columns)).verdict == "violated"


def test_a_fair_function_of_categories_and_dates_is_proved(shared_solver):
    data = two_people(gender=CATEGORIES, t=pd.Categorical(["a", "b"]), z=DAYS, w=[1.0, 2.0])
    body = 'df.t.map({"a": 1, "b": 2}).astype(int) + df.z.dt.day + df.w * df.t.apply(len).astype(int) > 3'
    assert check(body, data).verdict == "proved"


def test_a_file_is_read_as_pandas_reads_it(tmp_path, shared_solver):
    (path := tmp_path / "people.csv").write_text("gender,z,t\nF,1.0,EU\nM,2.0,NA\n")
    floats, gap = f"{WOMAN} & (df.z.astype(str).str.len() > 1)", f'{WOMAN} & (df.t != "EU") & (df.t != "NA")'
    assert is_unfair_in_pandas(floats, pd.read_csv(path)) and is_unfair_in_pandas(gap, pd.read_csv(path))
    assert check(floats, path).verdict == "violated"
    with pytest.raises(verifair.VerifairError, match="is missing, it is violated"):
        check(gap, path)


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        (pd.to_timedelta([1, 40], unit="D"), "a duration"),
        (DAYS + pd.Timedelta(hours=1), "a time of day"),
        ([Decimal("0.1"), Decimal("0.2")], "a `Decimal`"),
    ],
)
def test_cells_that_would_be_read_as_something_else_are_refused(cells, word, shared_solver):
    with pytest.raises(verifair.VerifairError, match=word):
        check(f"{WOMAN} & (df.z > df.z)", two_people(z=cells))


@pytest.mark.parametrize(
    "test",
    [
        "np.full_like(df.i.fillna(0), 0.5) > 0",
        'np.where(df.i > 0, df.i, "x") == "10.0"',
        "np.isnan(df.i.fillna(0).values % 0 * 1.0)",
        'df.assign(k=df.i.dropna().astype("int8")).k * 10 > 200',
        'pd.get_dummies(df[["t"]]).reindex(columns=["t_a"], fill_value=0).t_a.astype(str) == "False"',
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_dtype_that_other_rows_decide_hides_no_difference(test, shared_solver):
    body = f"{WOMAN} & ({test})"
    assert is_unfair_in_pandas(body, with_gaps())
    assert check(body, with_gaps()).verdict != "proved"


def test_text_that_arrow_treats_in_its_own_way_is_not_proved(shared_solver):
    pytest.importorskip("pyarrow")
    body = f'{WOMAN} & (df.t.str.upper() != "STRASSE").fillna(False) & (df.t != "a")'
    data = two_people(t=pd.array(["Straße", "a"], "string[pyarrow]"))
    if not is_unfair_in_pandas(body, data):
        pytest.skip("this version of Arrow agrees with Python")
    assert "Arrow" in str(check(body, data).reason)


@pytest.mark.parametrize(
    "body",
    [
        'df[["i", "j"]].apply(lambda r: r[["i"]].sum(), axis=1)',
        'df[["i", "j"]].apply(lambda r: (r > 0).sum(), axis=1)',
        'def add(r):\n r.k = 5\n return "k" in r\ndf[["i", "j"]].apply(add, axis=1)',
        'pd.to_timedelta(df.i, unit="D") == "1 days"',
    ],
)
def test_what_pandas_does_unlike_python_is_refused(body, shared_solver):
    with pytest.raises(verifair.VerifairError, match="is not supported"):
        check(body, two_people(j=[2, 3]))


def test_a_leading_assert_may_read_every_row(shared_solver):
    assert check("assert (df.i > 0).all(); df.i > 5", two_people()).verdict == "proved"


def test_a_filter_before_saving_may_be_the_decision(shared_solver):
    data = two_people(gender=[True, False])
    assert check('df[df.gender].to_csv("review.csv"); df.i > 5', data).reason.code == "stored-decision"
    assert check('df[df.i > 5].to_csv("review.csv"); df.i > 5', data).verdict == "proved"


@pytest.mark.parametrize(
    "body",
    [
        f'df = df.assign(p=0); df.loc[{WOMAN}, "p"] = PENALTY; df.i - df.p > 5',
        """df.assign(p=0 + PENALTY).query("gender == 'M' or p == 0").i""",
        "df.i - df.gender.apply(penalty) > 5",
        'df.i - (df[COLUMN] == "F") * PENALTY > 5',
        f'df["ok"] = df.i - {WOMAN} * PENALTY > 5; None',
    ],
)
def test_a_setting_that_meets_the_secret_in_a_frame_blocks_a_proof(body, shared_solver):
    settings = """
COLUMN, PENALTY = "gender", 0
def set_penalty(amount):
    global PENALTY
    PENALTY = amount
def penalty(group):
    return PENALTY if group == "F" else 0
"""
    source, options = source_of(body)[0] + settings, {"secret": "gender", "data": two_people()}
    with on_disk(source) as path, on_disk(source + "PENALTY = 5") as changed:
        assert verifair.check(f"{changed}:rule", **options).verdict == "violated"
        assert "`set_penalty` has not changed" in verifair.check(f"{path}:rule", **options).reason
        assert verifair.check(f"{path}:rule", domain={"PENALTY": "new"}, **options).verdict == "proved"


TWO_COLUMNS = {"df.gender": '{"F", "M"}', "df.age": "0..3"}


def test_stacked_integers_may_be_floats_because_of_another_row():
    source = """import numpy as np, pandas as pd
def rule(df: pd.DataFrame):
    texts = np.column_stack([df.age.map({0: 1, 1: 1, 2: 1}), df.age]).astype(str)
    return (texts[:, 1] == "1.0") & (df.gender == "F")
"""
    first = [in_cpython(source)(pd.DataFrame({"gender": each, "age": [1, 3]}))[0] for each in "FM"]
    assert first == [True, False]
    with on_disk(source) as path:
        assert verdict(f"{path}:rule", domain=TWO_COLUMNS) == "unknown"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mask", "expected"), [("df.age > 1", "proved"), ('(df.age > 1) | (df.gender == "F")', "violated")]
)
@pytest.mark.parametrize("guard", ["True", "mask.any()", "len(df[mask]) > 0"])
def test_a_model_may_get_a_frame_that_a_filter_empties(mask, expected, guard):
    model = pytest.importorskip("sklearn.tree").DecisionTreeClassifier()
    model.fit(pd.DataFrame({"age": [0, 1, 2, 3]}), [1, 1, 1, 2])
    source = f"""import pickle, pathlib, pandas as pd
MODEL = pickle.load(open(pathlib.Path(__file__).with_name("model.pkl"), "rb"))
def rule(df: pd.DataFrame):
    df["tier"], mask = 0, {mask}
    if {guard}:
        df.loc[mask, "tier"] = MODEL.predict(df.loc[mask, ["age"]])
    return df.tier
"""
    with on_disk(source) as path:
        Path(path).with_name("model.pkl").write_bytes(pickle.dumps(model))
        assert verdict(f"{path}:rule", domain=TWO_COLUMNS, trust=True) == expected
