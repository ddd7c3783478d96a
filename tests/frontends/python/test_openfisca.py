"""Checks the formulas of a small country package. Every witness and proof is replayed in OpenFisca."""

import pytest

import verifair
from support import refusal, verdict

pytest.importorskip("openfisca_core")
pytestmark = pytest.mark.slow

SYSTEM = """
import os
from openfisca_core.entities import build_entity
from openfisca_core.taxbenefitsystems import TaxBenefitSystem

Person = build_entity(key="person", plural="persons", label="", is_person=True)
Home = build_entity(key="home", plural="homes", label="", roles=[{"key": "member"}])

class CountryTaxBenefitSystem(TaxBenefitSystem):
    def __init__(self):
        super().__init__([Person, Home])
        self.add_variables_from_file(os.path.join(os.path.dirname(__file__), "rules.py"))
        self.load_parameters(os.path.join(os.path.dirname(__file__), "parameters"))
"""
PARAMETERS = """
age: {values: {2000-01-01: {value: 60}, 2010-01-01: {value: 65}}}
bonus: {values: {2000-01-01: {value: 0}, 2900-01-01: {value: 5}}}
raised: {values: {2000-01-01: {value: 0}, 2800-01-01: {value: 5}, 2950-01-01: {value: 0}}}
recent: {values: {1000-01-01: {value: 0}, 2001-01-01: {value: 5}}}
by_gender: {F: {values: {2000-01-01: {value: 1}}}, M: {values: {2000-01-01: {value: 2}}}}
scale:
  brackets:
  - {rate: {2000-01-01: {value: 0.1}}, threshold: {2000-01-01: {value: 0}}}
  - {rate: {2000-01-01: {value: 0.3}}, threshold: {2000-01-01: {value: 1000}}}
"""
FORMULAS = {
    "is_female": "person('gender', period) == Gender.F",
    "retired": "person('age', period) >= law(period).age - 5 * person('is_female', period)",
    "pension": "where(person('retired', period), 900.5, 0)",
    "total": "person('salary', period) + person('pension', period)",
    "tax": "law(period).scale.calc(max_(person('salary', period), 0))",
    "factor": "law(period).by_gender[person('gender', period)]",
    "later": "law(period).bonus * person('is_female', period)",
    "looks_back": "law(period.offset(-900, 'year')).recent * person('is_female', period)",
    "seasonal": "person('is_female', period) * (period.start.year == 2900)",
    "january": "(person('salary', period.this_year.first_month) > 1e39) * person('is_female', period)",
    "women": "person.home.sum(person.home.members('is_female', period))",
    "shared": "person('women', period) * 2",
    "rise": "(person('salary', period) > person('salary', period.last_month)) * person('is_female', period)",
    "gap": "np.isnan(person('salary', period)) * person('is_female', period)",
    "unlimited": "(person('limit', period) - person('limit', period) != 0) * person('is_female', period)",
    "overridden": "person('disabled', period) * person('is_female', period)",
    "by_days": "(len(period.get_subperiods('day')) < 28) * person('is_female', period)",
    "fixed": "(person('salary', '2020-01') > 1e39) * person('is_female', period)",
    "by_clock": "(datetime.date.today().year > 2900) * person('is_female', period)",
    "by_setting": "(os.getenv('LAND_MODE') == 'old') * person('is_female', period)",
    "twice": "person('first_age', period) - person('first_age', period.offset(-25, 'year'))",
    "yearly": "person('salary', period.this_year, options=[ADD]) + person.home('rent', period)",
}
HEADER = """
import datetime, os
import numpy as np
from openfisca_core.model_api import *
from land import Home, Person

class Gender(Enum):
    F = "female"
    M = "male"

class gender(Variable):
    value_type, possible_values, default_value = Enum, Gender, Gender.F
    entity = Person
    definition_period = ETERNITY
"""
REFORMED = """
class reformed(Variable):
    value_type = float
    entity = Person
    definition_period = MONTH
    def formula_2000(person, period):
        return person("salary", period)
    def formula_2900(person, period):
        return person("salary", period) + person("is_female", period)

class ending(Variable):
    value_type = float
    entity = Person
    definition_period = MONTH
    end = "2900-12-31"
    def formula(person, period, law):
        return law(period).raised * person("is_female", period)
"""


def variable(name, kind, formula=None, entity="Person"):
    text = f"class {name}(Variable):\n value_type = {kind}\n entity = {entity}\n definition_period = MONTH\n"
    return text + (f" def formula(person, period, law):\n  return {formula}\n" if formula else "")


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    (package := tmp_path_factory.mktemp("country") / "land").mkdir()
    (package / "parameters").mkdir()
    (package / "parameters" / "index.yaml").write_text("description: The law")
    for name, text in pytest.importorskip("yaml").safe_load(PARAMETERS).items():
        (package / "parameters" / f"{name}.yaml").write_text(pytest.importorskip("yaml").safe_dump(text))
    (package / "__init__.py").write_text(SYSTEM)
    inputs = [variable("age", "int"), variable("salary", "float"), variable("rent", "float", entity="Home")]
    inputs += [
        variable("limit", "float") + " default_value = np.inf\n",
        variable("disabled", "bool", "False"),
        variable("first_age", "float", "law(period).age").replace("MONTH", "ETERNITY"),
    ]
    kinds = {"is_female": "bool", "retired": "bool"}
    computed = [variable(name, kinds.get(name, "float"), formula) for name, formula in FORMULAS.items()]
    (package / "rules.py").write_text("\n".join([HEADER, *inputs, *computed, REFORMED]))
    return package / "rules.py"


@pytest.mark.parametrize(
    ("name", "domain", "expected"),
    [
        ("total.formula", {}, "violated"),
        ("total", {"age": "0..59"}, "proved"),
        ("total", {"age": "0..59", "period": "2005-03"}, "violated"),
        ("total", {"pension": "0.0..900.0"}, "proved"),
        ("tax", {}, "proved"),
        ("factor", {}, "violated"),
        ("rise", {"salary": "{0.0, 9.0}"}, "violated"),
        ("yearly", {}, "proved"),
        ("gap", {}, "violated"),
        ("gap", {"salary": "0.0..9.0"}, "proved"),
        ("unlimited", {}, "violated"),
        ("overridden", {}, "violated"),
        ("by_clock", {"today": "now"}, "proved"),
        ("by_setting", {"LAND_MODE": "default"}, "proved"),
        ("later", {"period": "2020-01"}, "proved"),
        ("reformed.formula_2000", {}, "proved"),
        ("reformed", {"period": "2900-01"}, "violated"),
        ("seasonal", {"period": "2020-01"}, "proved"),
    ],
)
def test_verdicts(rules, name, domain, expected):
    assert verdict(f"{rules}:{name}", domain=domain, trust=True) == expected


def test_a_column_of_the_data_does_not_hide_the_secret(rules, tmp_path):
    (tmp_path / "rows.csv").write_text("gender,age,salary,pension\nF,62,5.0,900.5\nM,30,7.0,0.0\n")
    assert verdict(f"{rules}:total", data=tmp_path / "rows.csv", trust=True) == "violated"


def test_a_scale_is_computed_as_openfisca_does(rules):
    assert (
        verdict(f"{rules}:tax", secret="salary", domain={"salary": "{5.0, 1500.1}"}, trust=True) == "violated"
    )


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("shared", "unread-variable"),
        ("by_clock", "guess-hides-code"),
        ("by_setting", "guess-hides-code"),
        *(
            (name, "other-periods")
            for name in (
                "later",
                "reformed",
                "ending",
                "looks_back",
                "seasonal",
                "january",
                "by_days",
                "fixed",
            )
        ),
    ],
)
def test_what_could_hide_the_secret_blocks_a_proof(rules, name, code):
    result = verifair.check(f"{rules}:{name}", secret="gender", trust=True)
    assert (result.verdict, result.reason.code) == ("unknown", code)


def test_refusals(rules):
    assert "--trust" in refusal(f"{rules}:total").hint
    assert "other rows" in refusal(f"{rules}:women", trust=True).message
    assert "more than one" in refusal(f"{rules}:total", trust=True, domain={"period": "2020"}).message
    assert "first value" in refusal(f"{rules}:twice", trust=True).message
    assert "no formula" in refusal(f"{rules}:salary", trust=True).message


def test_a_variable_that_could_hide_the_secret_blocks_a_requirement(rules, tmp_path):
    (tmp_path / "rows.csv").write_text("gender,women\nF,1.0\nM,0.0\n")
    options = {"secret": "gender", "data": tmp_path / "rows.csv", "require": "spread <= 0.1", "trust": True}
    result = verifair.measure(f"{rules}:shared", outcome="result > 1", **options)
    assert (result.verdict, result.reason.code) == ("unknown", "unread-variable")
