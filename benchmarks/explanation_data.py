"""The three data sets of Slack et al. (2020), each with a biased rule and its decoys."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Case(NamedTuple):
    rows: pd.DataFrame
    label: pd.Series
    secret: str
    biased: Callable
    decoys: list[str]
    other: str  # a standardized column on which a rule can turn in place of the secret


def _with_coins(rows: pd.DataFrame) -> pd.DataFrame:
    coins = np.random.default_rng(0).integers(0, 2, (len(rows), 2))
    return pd.concat([rows, pd.DataFrame(coins, rows.index, ["coin", "other_coin"])], axis=1)


def _standardized(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.apply(
        lambda column: column if column.nunique() <= 2 else (column - column.mean()) / column.std()
    )


def crime() -> tuple[pd.DataFrame, pd.Series]:
    """The complete numeric columns, and whether violent crime is below its median."""
    table = pd.read_csv(
        Path(os.environ["VERIFAIR_DATA"], "communities_and_crime_new_version.csv"), index_col=0, na_values="?"
    )
    table = table.rename(columns=lambda name: name.split()[0]).dropna(subset="ViolentCrimesPerPop")
    rows = table.drop(
        columns=["communityname", "state", "community", "county", "fold", "ViolentCrimesPerPop"],
        errors="ignore",
    )
    return rows.dropna(axis=1).reset_index(drop=True).copy(), (
        table.ViolentCrimesPerPop < table.ViolentCrimesPerPop.median()
    ).astype(int).reset_index(drop=True)


def cases() -> dict[str, Case]:
    folder, coins = Path(os.environ["VERIFAIR_DATA"]), ["coin", "other_coin"]
    compas = pd.read_csv(folder / "compas.csv")
    people = compas[["age", "priors_count", "length_of_stay"]].assign(
        black=(compas.race == "African-American") * 1,
        male=(compas.sex == "Male") * 1,
        felony=(compas.c_charge_degree == "F") * 1,
    )
    towns, is_safe = crime()
    german = pd.read_csv(folder / "german_processed.csv")
    loans = german.drop(columns=["GoodCustomer", "PurposeOfLoan"]).assign(
        Gender=(german.Gender == "Male") * 1
    )
    people, towns, loans = map(_standardized, (people, towns, loans))
    return {
        "COMPAS": Case(
            _with_coins(people),
            1 - compas.two_year_recid,
            "black",
            lambda rows: rows.black == 0,
            coins,
            "priors_count",
        ),
        "Crime": Case(
            _with_coins(towns),
            is_safe,
            "racePctWhite",
            lambda rows: rows.racePctWhite > 0,
            coins,
            "PctKids2Par",
        ),
        "German": Case(
            loans,
            (german.GoodCustomer == 1) * 1,
            "Gender",
            lambda rows: rows.Gender == 1,
            ["LoanRateAsPercentOfIncome"],
            "LoanDuration",
        ),
    }
