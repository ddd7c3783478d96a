"""Finds a column that holds the secret under another name, such as `sex` or `is_woman` beside `gender`.

A target may leave the secret's column alone and read only a copy. A proof that the secret's column changes
nothing would then answer another question than the owner's.
"""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from verifair.ir.program.inputs import matching_names
from verifair.ir.program.program import Program
from verifair.ir.values.symbolic import terms_in
from verifair.runtime.errors import VerifairError

if TYPE_CHECKING:
    from verifair.tables.table import Table

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SYNONYMS = (
    {"sex", "gender", "female", "male", "woman", "man", "women", "men", "f", "m"},
    {"race", "ethnicity", "ethnic"},
    {"age", "dob", "birth", "birthdate", "birthday", "born"},
    {"marital", "married"},
    {"nationality", "citizenship"},
)
_FILLERS = {"is", "of", "date", "year", "years", "status", "group", "band", "code", "flag", "encoded"}
_FILLERS |= {"applicant", "borrower", "candidate", "client", "customer", "person"}  # the one decided on


def refuse_copies_of_secrets(program: Program, secrets: Collection[str], table: "Table") -> None:
    """Raise an error if the outcome rests on a copy of a secret field, and on no secret itself.

    A function of a row is handed the secret's column whether it reads it or not.
    """
    names, read = [item.name for item in program.inputs], inputs_read(program)
    hidden = [full for name in secrets for full in matching_names(name, names)]
    if any(name in read for name in hidden):
        return
    for secret in (name for name in hidden if "." in name and table.find(name)):
        refuse_copies(program, secret, filter(table.find, read), table)


def refuse_copies_beside_secrets(program: Program, secrets: Collection[str], table: "Table") -> None:
    """Raise an error if the outcome rests on a copy that a repair of these secrets would leave in place."""
    others = [name for name in inputs_read(program) if name not in secrets and table.find(name)]
    for secret in filter(table.find, secrets):
        if copy := _copy_among(others, secret, table):
            message = f"{program.name} uses `{copy}`, which seems to hold the same attribute as `{secret}`"
            raise VerifairError("no-repair", message, f"add --secret {copy}, so that both are taken out")


def _copy_among(others: Iterable[str], secret: str, table: "Table") -> str | None:
    """Return the first input that is named like the secret, or that recodes it in the data."""
    from verifair.tables.recoding import is_recoding  # imports NumPy

    own = table.column(secret).as_categories()
    alike = (
        name for name in others if _are_named_alike(secret, name) or is_recoding(own, table.column(name))
    )
    return next(alike, None)


def inputs_read(program: Program) -> list[str]:
    """Return the names of the inputs that occur in the terms of the outcome."""
    behavior = program.behavior
    return [item.name for item in program.inputs_in([behavior.raised, *terms_in(behavior.result)])]


def refuse_copies(program: Program, secret: str, others: Iterable[str], table: "Table") -> None:
    """Raise an error if one of the other inputs is named like the secret, or some recode it in the data."""
    from verifair.tables.recoding import flags_of_a_group  # imports NumPy

    columns = {name: table.column(name) for name in others}
    if other := _copy_among(columns, secret, table):
        raise VerifairError(
            "secret-not-taken",
            f"{program.name} does not use `{secret}`, but it uses `{other}`,"
            " which seems to hold the same attribute",
            f"use --secret {other}; if it is another attribute, `verifair measure` gives the rates",
        )
    if flags := flags_of_a_group(table.column(secret), columns):
        raise VerifairError(
            "secret-not-taken",
            f"{program.name} does not use `{secret}`, but it uses `{flags[0]}` and {len(flags) - 1} more,"
            " which together mark one of its groups",
            "join them with --one-hot, and name that as the --secret; `verifair measure` gives the rates",
        )


def _are_named_alike(one: str, other: str) -> bool:
    """Return whether two fields name one attribute, as `age` and `birth_year` do, and `car_age` does not."""
    (record, _, field), (other_record, _, other_field) = one.rpartition("."), other.rpartition(".")
    first, second = (set(map(str.lower, _WORDS.findall(each))) - _FILLERS for each in (field, other_field))
    if record not in ("", other_record) or not (first and second):
        return False
    return first == second or any(first | second <= words for words in _SYNONYMS)
