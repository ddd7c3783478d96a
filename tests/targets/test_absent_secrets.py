"""`--secret-may-be-absent`: a target without the secret passes, and a slip or a renamed copy does not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import verifair
from support import refusal

DRAW = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "sex": DRAW.choice(["F", "M"], 200),
        "race": DRAW.choice(["a", "b", "c"], 200),
        "age": DRAW.uniform(18, 80, 200),
        "income": DRAW.integers(0, 100, 200),
    }
)
IS_WOMAN = (PEOPLE.sex == "F") + 0
RULE = "def rule(income: int, {0}: float):\n    return income > 50 or {0} > 0.5"


def absent(target, data, secret="sex"):
    return {"target": target, "data": data, "secret": secret, "secret_may_be_absent": True}


def fitted(rows):
    return LogisticRegression().fit(rows, PEOPLE.income + 30 * IS_WOMAN > 60)


def test_one_check_serves_before_and_after_retraining():
    rows = PEOPLE[["income", "age"]].assign(sex=IS_WOMAN)
    assert verifair.check(**absent(fitted(rows), rows)).verdict == "violated"
    retrained = fitted(rows.drop(columns="sex"))
    result = verifair.check(**absent(retrained, rows))
    assert result and "secret-absent" in [note.code for note in result.assumptions]
    assert "--secret-may-be-absent" in refusal(retrained, data=rows, secret="sex").hint
    assert refusal(**absent(retrained, rows, "sx")).code in ("unknown-name", "missing-column")
    assert refusal(**absent(retrained, None)).code == "bad-option"


@pytest.mark.parametrize(
    ("secret", "copy"),
    [
        ("sex", IS_WOMAN),
        ("sex", IS_WOMAN ^ (np.arange(200) % 50 == 0)),
        ("sex", IS_WOMAN * PEOPLE.age),
        ("sex", IS_WOMAN + DRAW.normal(0, 0.01, 200)),
        ("sex", PEOPLE.age.where(IS_WOMAN == 1)),
        ("sex", IS_WOMAN.where(np.arange(200) % 3 > 0, 9)),
        ("race", (PEOPLE.race == "b") + 0),
        ("age", 2027 - PEOPLE.age),
        ("age", np.log(PEOPLE.age) + DRAW.normal(0, 0.01, 200)),
        ("age", (PEOPLE.age >= 62) + 0),
        ("age", PEOPLE.age.between(30, 50) + 0),
    ],
)
def test_a_renamed_copy_is_refused(write, secret, copy):
    error = refusal(**absent(write(RULE.format("c7")), PEOPLE.assign(c7=copy), secret))
    assert error.code == "secret-not-taken" and "--secret c7" in error.hint


@pytest.mark.parametrize("secret", ["sex", "race", "age"])
def test_a_proxy_is_no_copy(write, secret):
    proxy = IS_WOMAN + PEOPLE.age / 30 + DRAW.normal(0, 1, 200)
    assert verifair.check(**absent(write(RULE.format("c7")), PEOPLE.assign(c7=proxy), secret))


def test_dummies_of_the_secret_crossed_with_another_attribute_are_refused():
    rows = pd.get_dummies(PEOPLE.sex + PEOPLE.race, dtype=int).set_axis(list("uvwxyz"), axis=1)
    error = refusal(**absent(fitted(rows), rows.assign(sex=PEOPLE.sex)))
    assert "together mark one of its groups" in error.message


def test_rows_that_are_sorted_by_group_show_no_copy(write):
    rows = PEOPLE.assign(c7=PEOPLE.income % 2).sort_values("sex")
    assert verifair.check(**absent(write(RULE.format("c7")), rows))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("gender", PEOPLE.assign(gender=PEOPLE.age), "the same attribute"),
        ("applicant_sex", PEOPLE.assign(applicant_sex=0.0), "the same attribute"),
        (
            "c7",
            PEOPLE.assign(c7=IS_WOMAN, sex=PEOPLE.sex.where(PEOPLE.income > 30, "X")),
            "the same attribute",
        ),
        ("c7", PEOPLE, "no column `c7`"),
        ("c7", PEOPLE.assign(c7=IS_WOMAN)[:3], "too few rows"),
        ("c7", PEOPLE.assign(c7=IS_WOMAN, sex="F"), "too few rows"),
    ],
)
def test_data_that_cannot_show_a_copy_is_refused(write, name, data, cause):
    assert cause in refusal(**absent(write(RULE.format(name)), data)).message


def test_a_secret_that_is_taken_does_not_excuse_a_copy_of_another(write):
    path = write("def rule(age: float, c7: int):\n    return c7 > 0 and age == age")
    assert "`c7`" in refusal(**absent(path, PEOPLE.assign(c7=IS_WOMAN), ["age", "sex"])).message


def test_a_pipeline_that_drops_the_secret_may_not_keep_a_copy():
    def dropping_all_but(column):
        steps = make_column_transformer(("passthrough", ["income", column])), LogisticRegression()
        return make_pipeline(*steps).fit(rows, PEOPLE.income + 30 * IS_WOMAN > 60)

    rows = PEOPLE.assign(c7=IS_WOMAN)
    assert verifair.check(**absent(dropping_all_but("age"), rows))
    assert "`c7`" in refusal(**absent(dropping_all_but("c7"), rows)).message


def test_a_misspelled_column_that_a_frame_may_have_blocks_the_proof(write):
    path = write("def rule(df):\n    return df['sx'] == 1 if 'sx' in df.columns else df['income'] > 5")
    assert "no column `df.sx`" in verifair.check(**absent(path, PEOPLE)).reason


def test_dummies_of_the_secret_are_checked_as_the_secret():
    rows = pd.get_dummies(PEOPLE[["sex", "income"]], dtype=int)
    assert verifair.check(**absent(fitted(rows), rows.assign(sex=PEOPLE.sex))).verdict == "violated"


@pytest.mark.parametrize("columns", [["sex", "income", "age"], ["sex", "income"]])
def test_a_model_without_names_is_not_taken_to_lack_the_secret(columns):
    rows = PEOPLE.assign(sex=IS_WOMAN)
    try:
        assert not verifair.check(**absent(fitted(rows[["sex", "income"]].to_numpy()), rows[columns]))
    except verifair.VerifairError as error:
        assert "without names" in error.message


def test_an_audit_proves_it_and_is_verified(write):
    PEOPLE.to_csv("rows.csv", index=False)
    assert verifair.audit(**absent(write(RULE.format("age")), "rows.csv"), outcome="result").checks[0]
    assert verifair.verify("audit/evidence.json") and verifair.verify(
        "audit/evidence.json", certificates_only=True
    )


def us_date(age):
    return f"{int(age * 7) % 12 + 1}/{int(age * 11) % 28 + 1}/{2026 - int(age)}"


# How a column is made of a person's secret, and the value from which the rule approves.
RECORDED = {
    "flag": ("sex", lambda sex: int(sex == "F"), "c7 > 0"),
    "rare flag": ("race", lambda race: int(race == "c"), "c7 > 0"),
    "senior": ("age", lambda age: int(age >= 62), "c7 > 0"),
    "days": ("age", lambda age: age * 365.25, "c7 > 20000"),
    "US date": ("age", us_date, "c7.endswith('5')"),
    "short US date": ("age", lambda age: us_date(age)[:-4] + us_date(age)[-2:], "c7.endswith('5')"),
    "unrelated flag": ("sex", lambda sex: None, "c7 > 0"),
    "unrelated to age": ("age", lambda age: None, "c7 > 0"),
}


@pytest.mark.slow
@pytest.mark.parametrize("slips", [0, 0.07])
@pytest.mark.parametrize("name", RECORDED)
def test_it_passes_only_if_a_person_with_another_secret_would_fare_alike(write, name, slips):
    """The oracle records each person again with other secrets, and runs the rule on that record."""
    secret, record, test = RECORDED[name]
    draw, size = np.random.default_rng(1), 400
    people = pd.DataFrame(
        {
            "sex": draw.choice(["F", "M"], size, p=[0.3, 0.7]),
            "race": draw.choice(["a", "b", "c"], size, p=[0.6, 0.3, 0.1]),
            "age": draw.uniform(18, 80, size),
            "income": draw.integers(0, 100, size),
        }
    )
    own = draw.integers(0, 2, size).tolist()

    def column(secrets):
        return [
            kept if record(each) is None else record(each) for each, kept in zip(secrets, own, strict=True)
        ]

    def approved(cells):
        return [eval(test, {"c7": cell}) for cell in cells]

    cells = column(people[secret])
    is_fair = approved(cells) == approved(column(draw.permutation(people[secret])))
    for row in draw.choice(size, round(slips * size), replace=False):
        cells[row] = next(cell for cell in draw.permutation(np.array(cells, object)) if cell != cells[row])
    path = write(f"def rule(income, c7):\n    return income > 50 or {test}")
    options = absent(path, people.assign(c7=cells), secret)
    assert verifair.check(**options) if is_fair else "--secret c7" in refusal(**options).hint
