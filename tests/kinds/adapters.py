"""Generated models from each library, held to the call that their owners make.

Each is handed over live or in one of its file formats, with or without data, and the data may lack some
categories or all missing values. The oracle predicts for every person of a small domain.
"""

import functools
import json
import math
import random
import re
from fractions import Fraction

import numpy as np
import pandas as pd

import verifair
from generated_models import FAMILIES, world_of
from support import attempt

QUESTIONS_PER_MODEL = 10
CUTOFF = 0.26  # for an amount
# Errors that say what is missing, and name the option that settles it.
REFUSALS = ("ambiguous-input", "missing-domain", "bad-expression")


def spec(values):
    return "{" + ", ".join("nan" if value != value else json.dumps(value) for value in values) + "}"


def is_beyond_telling(column):
    """Return whether numbers were categories in an order that neither the model nor the data keeps."""
    if column.kind != "pandas" or not all(str(value).isdigit() for value in column.values):
        return False
    return column.is_text or column.values != sorted(column.values)


class Handover:
    """One way in which the owner gives verifair the model, and perhaps some rows."""

    def __init__(self, world, chance, folder, record=print):
        self.world, self.chance, self.record = world, chance, record
        self.file = chance.choice([None, *world.savers])
        if self.file == "old.json" and any(map(is_beyond_telling, world.columns)):
            self.file = "model.json"
        self.target, self.options = world.model, {"timeout": 120}
        if self.file:
            world.savers[self.file](folder / self.file)
            self.target, self.options["trust"] = folder / self.file, self.file.endswith(".joblib")
        if world.is_amount:
            self.options["outcome"] = f"result > {CUTOFF}"
        self.form = chance.choice(
            ["frame", "csv", "csv", "parquet", *([None, None] if world.is_read else [])]
        )
        self.rows = self._some_rows() if self.form else None
        self.forgets_marker = world.marker is not None and self.file in (
            "model.json",
            "model.ubj",
            "old.json",
        )
        if self.forgets_marker and chance.random() < 0.5:
            self.options["missing"], self.forgets_marker = str(world.marker), False
        if self.form:
            self.options["data"] = self._data(folder)

    def __str__(self):
        return f"{self.file or 'live'}, {self.form}, {self.options | {'data': ...}}, {self.world.columns}"

    def _some_rows(self):
        rows, chance = self.world.everybody, self.chance
        for column in self.world.columns:
            if column.kind != "number" and len(column.values) > 2 and chance.random() < 0.3:
                is_telling = (
                    self.file != "old.json" or self.form != "csv"
                )  # or else nothing knows the category
                rows = rows[rows[column.name] != chance.choice(column.values)] if is_telling else rows
        return (rows.dropna() if chance.random() < 0.4 else rows).sample(frac=1, random_state=0)

    def _data(self, folder):
        frame = self.world.as_given(self.rows)
        frame = frame[self.chance.sample(list(frame), len(frame.columns))].assign(id=range(len(frame)))
        if self.form == "frame":
            return frame
        path = folder / f"rows.{self.form}"
        if self.form == "csv":
            frame.to_csv(path, index=False)
        else:
            frame.to_parquet(path)
        return path

    def decisions(self, people):
        known, keys = self.world.results, self.world.keys(people)
        is_known = all(key in known for key in keys)
        results = np.array([known[key] for key in keys]) if is_known else self.world.predict(people)
        return results > CUTOFF if self.world.is_amount else results == 1

    def covered(self, column):
        """Return the values that a verdict must cover, unless an option shuts them out."""
        seen = None if self.rows is None else self.rows[column.name]
        if seen is None or (self.world.is_read and not self.world.encode):
            return column.everything
        is_known = self.world.knows_categories and column.kind != "number"
        values = [value for value in column.values if is_known or (seen == value).any()]
        if self.world.encode and column.kind == "pandas":  # a level without a column is known only from a row
            has_column = {f"{column.name}_{value}" for value in values} & set(self.world.as_given(self.rows))
            return [v for v in values if f"{column.name}_{v}" in has_column or (seen == v).any()]
        return values + ([math.nan] if seen.isna().any() else [])

    def in_own_words(self, person):
        """Return a witness as a person of the world. verifair has a name of its own for a dropped level."""
        dropped = {column.name: column.values[0] for column in self.world.columns}
        return {name: dropped[name] if value == "(none)" else value for name, value in person.items()}


def flips(people, decisions, secret):
    """Return for each person whether another value of the secret gets another decision."""
    others = [pd.factorize(people[name])[0] for name in people if name != secret]
    return pd.Series(decisions).groupby(others).transform("nunique").to_numpy() > 1


def among(people, name, values):
    has_gaps = any(value != value for value in values)
    return people[people[name].isin([v for v in values if v == v]) | (people[name].isna() & has_gaps)]


def a_secret(handover):
    world = handover.world
    columns = [column for column in world.columns if column.name != "age"]
    return handover.chance.choice([c for c in columns if c.kind == "pandas"] if world.encode else columns)


def stated(handover, column, values):
    """Return the values as the owner's frames hold them, for `--domain`."""
    marker = handover.world.marker if column.kind == "number" else None
    return spec(marker if value != value and marker is not None else value for value in values)


def is_in_other_words(world, note):
    """Return whether a witness has other values than the owner's, on a reading that the result states.

    Two ways of training can give the same file, and a violation stands if it is one on both readings.
    """
    kinds = {column.name: column.kind for column in world.columns}
    if note.code == "pandas-categories" and note.about is None:
        return any(kinds.get(word, "pandas") != "pandas" for word in re.findall(r"\w+", note))
    if note.code == "only-nan-is-missing":
        return world.marker is not None
    return note.code in ("codes-without-names", "numbers-as-codes") and kinds[note.about] == "pandas"


def ask_check(handover):
    world, chance, secret = handover.world, handover.chance, a_secret(handover)
    people, domain, assume = world.everybody, {}, []
    for column in world.columns:
        values = handover.covered(column)
        is_narrowed = column is not secret and chance.random() < 0.4
        if is_narrowed and chance.random() < 0.5:
            present = [value for value in values if value == value]
            has_only_codes = world.family == "xgboost" and (
                column.kind == "codes" or handover.file == "old.json"
            )
            if has_only_codes and handover.form:  # it lists no other values than the data's
                present = [value for value in present if (handover.rows[column.name] == value).any()]
            values = [chance.choice(present)]
            assume.append(f"{column.name} == {json.dumps(values[0])}")
        elif is_narrowed and column.kind == "number":
            values = chance.sample(values, chance.randint(1, len(values)))
            domain[column.name] = stated(handover, column, values)
        elif column is secret and column.kind == "number" and not handover.form:
            domain[column.name] = stated(handover, column, values)
        people = among(people, column.name, values)
    asked = f"check --secret {secret.name} {domain} {assume}: {handover}"
    handover.record(asked)
    options = {"secret": secret.name, "domain": domain, "assume": assume, **handover.options}
    try:
        result = verifair.check(handover.target, **options)
    except verifair.VerifairError as error:
        if error.code != "constant-outcome":
            raise
        assert len(set(handover.decisions(people))) == 1, asked
        return "refused (constant-outcome)"
    if result.witness and " of row " in str(result.witness.inputs):  # a text of the data is withheld
        result = verifair.check(handover.target, **options, show_rows=True)
    is_unfair = flips(people, handover.decisions(people), secret.name).any()
    assert not (result.verdict == "proved" and (is_unfair or not (world.is_read or world.may_be_read))), asked
    assert "fault" not in (result.reason or ""), (result.reason, asked)
    if result.witness:
        pair = pd.DataFrame(map(handover.in_own_words, result.witness.inputs), dtype=object)
        # A column that the model drops is not shown.
        pair = pair.assign(**{c.name: c.values[0] for c in world.columns if c.name not in pair})
        endings = {attempt(lambda row=row: handover.decisions(pair[row : row + 1])[0]) for row in (0, 1)}
        if len(endings) < 2 and any(is_in_other_words(world, note) for note in result.assumptions):
            return "violated (in other words)"
        assert len(endings) == 2, (result.witness.inputs, asked)
    if result.verdict == "unknown":
        assert world.is_read or not is_unfair, (result.reason, asked)
        return f"unknown ({result.reason.code})"
    return result.verdict


def ask_measure(handover):
    """On the rows, or without any, on every person."""
    world, secret = handover.world, a_secret(handover)
    rows, domain = handover.rows, {}
    if rows is None:
        rows = world.everybody.dropna()
        domain = {c.name: spec(c.values) for c in world.columns if not (world.encode and c is secret)}
        if world.encode:
            columns = world.as_given(rows)
            levels = [value if f"{secret.name}_{value}" in columns else "(none)" for value in secret.values]
            domain[secret.name] = spec(levels)
    rows = rows[rows[secret.name].notna()]
    is_number = secret.kind == "number"
    values = [
        v for v in handover.covered(secret) if v == v and (not is_number or (rows[secret.name] == v).any())
    ]
    if is_number and secret.has_gaps and world.marker is not None and handover.form:
        return None  # whether the marker is a group is a question about the data
    asked = f"measure --secret {secret.name} {domain}: {handover}"
    handover.record(asked)
    result = verifair.measure(handover.target, secret=secret.name, domain=domain, **handover.options)
    if result.verdict == "unknown":
        return f"unknown ({result.reason.code})"
    if any(warning.code == "other-reading" for warning in result.warnings):
        return "unknown (two readings)"
    decisions = np.array([handover.decisions(rows.assign(**{secret.name: value})) for value in values])
    spread = Fraction(int((decisions.min(axis=0) != decisions.max(axis=0)).sum()), len(rows))
    assert result.spread.exact == spread, asked
    if handover.forgets_marker:  # two readings are told apart by parity and spread, and not by each rate
        return "exact"
    own = handover.decisions(rows)
    for group in (group for group in result.groups if group.rate is not None):
        value = handover.in_own_words(group.secret)[secret.name]
        cells = rows[secret.name].map(str)
        members = cells.isin([str(value), str(value).removesuffix(".0")])
        if not members.any() and handover.form == "csv":  # nothing in the file says that 02 is a text
            members = cells.str.lstrip("0") == str(value)
        chosen = own[members.to_numpy()]
        assert group.rate.exact == Fraction(int(chosen.sum()), len(chosen)), (group, asked)
    return "exact"


def answer(ask, handover):
    try:
        return ask(handover)
    except verifair.VerifairError as error:
        assert error.code in REFUSALS and "--" in error.hint, f"{error}\n{handover}"
        return f"refused ({error.code})"


_world_of = functools.lru_cache(maxsize=1)(world_of)


def generated_model(case):
    """Neighboring seeds ask about the same model, which is fitted once."""
    number = case.seed // QUESTIONS_PER_MODEL
    family = random.Random(number).choice([*FAMILIES, "lightgbm", "xgboost"])
    if (world := _world_of(family, number)) is None:
        return None
    handover = Handover(world, case.random, case.folder, functools.partial(case.asks, family, number))
    return answer(case.random.choice([ask_check, ask_check, ask_measure]), handover)
