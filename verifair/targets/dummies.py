"""Recognizes dummy columns, such as `sex_Female` and `sex_Male`, by their names and by the data.

Names alone can mislead: `prior_arrest` and `prior_conviction` are not levels of one attribute. If there is
data, it decides, since two levels are never set in one row. Without data, the names must leave little doubt.
"""

import functools
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from verifair.ir.program.domains import Domain, Interval, Listed, listing
from verifair.ir.program.inputs import DomainSource, Input, matching_names
from verifair.ir.program.program import Program
from verifair.ir.terms.term import variables
from verifair.ir.values.symbolic import terms_in
from verifair.runtime.errors import VerifairError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from verifair.tables.table import Table

_SEPARATORS = re.compile(r"[_=:\- ]+|\)?\[(?:T\.)?")
_QUALIFIER = re.compile(r"^(?:[^\[]*?(?:\.|__))*(?:C\()?")  # as in `row.sex_Male` and `onehot__sex_Male`
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_GROUP_WORDS = {
    "sex": "f m female male woman man women men nonbinary",
    "race": "asian black caucasian hispanic latino native white",
    "marital": "divorced married separated single widowed",
    "religion": "atheist buddhist catholic christian hindu jewish muslim protestant sikh",
}
_ATTRIBUTES = (*_GROUP_WORDS, "gender", "ethnicity", "marital_status", "nationality")
_NO_ATTRIBUTE = ("", "is", "has")
_MIN_ROWS_FOR_COVER = 20  # with fewer, unrelated flags may cover everybody by chance
_SAMPLE_ROWS = 200  # rows, to pass over a column of many values cheaply
_SURPRISING_OVERLAP = 10  # rows that independent flags would be expected to share


def _name_splits(column: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read a name as an attribute and a level, with the shortest attribute first."""
    bare = _QUALIFIER.sub("", column).removesuffix("]")
    for found in _SEPARATORS.finditer(bare):
        if found.start() and found.end() < len(bare):
            yield bare[: found.start()], bare[found.end() :]


def levels_named(attribute: str, columns: Iterable[str]) -> dict[str, str]:
    """Return the columns that are named as levels of an attribute, by level."""
    wanted = attribute.rpartition(".")[2].casefold()
    return {
        level: column
        for column in columns
        for prefix, level in _name_splits(column)
        if prefix.casefold() == wanted
    }


def is_flag(domain: Domain) -> bool:
    """Return whether a domain has no values but 0 and 1, and perhaps a missing one."""
    return all(
        all(value in (0, 1, None) or value != value for value in part.values)
        if isinstance(part, Listed)
        else isinstance(part, Interval) and part.sort is int and 0 <= part.lo <= part.hi <= 1
        for part in domain.parts
    )


def is_known_flag(item: Input, table: "Table | None") -> bool:
    """Return whether an input's domain or its column shows that it is a flag."""
    if is_flag(item.domain):
        return True
    if table is None or not table.has(item.name) or not _has_both_bits(item.domain):
        return False
    column = table.column(item.name, item.domain)
    ends = [end for part in column.domain.parts if isinstance(part, Interval) for end in part.ends]
    return set(ends) <= {0, 1} and is_flag(listing(column.as_categories().levels))


def may_be_flag(item: Input, table: "Table | None") -> bool:
    """Return whether an input is a flag, or a number of which nothing more is known."""
    if table is not None and table.has(item.name):
        return is_known_flag(item, table)
    spans = [part.hi - part.lo for part in item.domain.parts if isinstance(part, Interval)]
    is_open = item.source is DomainSource.MODEL or max(spans, default=0) > 1e18
    return is_flag(item.domain) or (is_open and _has_both_bits(item.domain))


def _has_both_bits(domain: Domain) -> bool:
    return any(isinstance(part, Interval) and part.lo <= 0 and part.hi >= 1 for part in domain.parts)


def _family(level: str) -> str | None:
    """Return the attribute that a word is a group of, such as "sex" for "Female"."""
    return next((name for name, words in _GROUP_WORDS.items() if level.casefold() in words.split()), None)


def names_suggest_levels(attribute: str, levels: Collection[str]) -> bool:
    """Return whether the names are those of groups, or look like the output of `get_dummies`."""
    families = [family for level in levels if (family := _family(level))]
    are_groups = any(families.count(family) >= min(2, len(levels)) for family in families)
    return are_groups or (attribute.islower() and all(level[0].isupper() for level in levels))


def names_cover_everybody(levels: Collection[str]) -> bool:
    """Return whether the names show that no level was dropped."""
    folded = {level.casefold() for level in levels}
    return folded >= {"f", "m"} or folded >= {"female", "male"}


def rows_with(table: "Table", item: Input, bit: int) -> "NDArray[np.bool_]":
    """Return for each row whether the column has this value."""
    import numpy as np

    values = table.column(item.name, item.domain).as_categories()
    return np.array([level == bit for level in values.levels])[values.codes]


def _are_levels_in(table: "Table", attribute: str, members: Mapping[str, Input]) -> bool:
    """Return whether no row has two of the columns set, and that is no accident."""
    import numpy as np

    are_set = np.array([rows_with(table, item, 1) for item in members.values()])
    counts, sizes = are_set.sum(axis=0), are_set.sum(axis=1).tolist()
    if counts.max() > 1:
        return False
    expected = (sum(sizes) ** 2 - sum(size**2 for size in sizes)) / 2 / table.size
    is_complete = bool(counts.min() == 1 and max(sizes) < table.size)
    return is_complete or expected >= _SURPRISING_OVERLAP or _are_named_as_levels(attribute, members)


def _are_named_as_levels(attribute: str, levels: Collection[str]) -> bool:
    return names_suggest_levels(attribute, levels) or attribute.casefold() in _ATTRIBUTES


def dummy_groups(program: Program, table: "Table | None") -> Iterator[tuple[str, dict[str, Input]]]:
    """Yield each attribute of which the program takes several dummy columns, with those by level."""
    candidates: dict[tuple[str, str], dict[str, Input]] = {}
    for item in program.inputs:
        if item.name in program.unread or not may_be_flag(item, table):
            continue
        record = item.name.rpartition(".")[0] if "[" not in item.name else ""
        for attribute, level in [*_name_splits(item.name), ("", _QUALIFIER.sub("", item.name))]:
            # Only its own name can tie `is_female` to `is_male`, and not to `is_member`.
            if (name := _family(level) if attribute in _NO_ATTRIBUTE else attribute) is not None:
                candidates.setdefault((record, name), {})[level] = item
        # Names that differ only in the word for a group, as `isMale` and `isFemale` do.
        for word in _WORDS.findall(item.name.rpartition(".")[2]):
            if len(word) > 1 and (family := _family(word)):
                candidates.setdefault((item.name.replace(word, "*"), family), {})[word] = item
    taken: set[Input] = set()
    for (_, attribute), members in sorted(candidates.items(), key=lambda entry: -len(entry[1])):
        if len(members) < 2 or not taken.isdisjoint(members.values()):
            continue
        if table and all(table.has(item.name) for item in members.values()):
            is_group = _are_levels_in(table, attribute, members)
        else:
            is_group = _are_named_as_levels(attribute, members)
        if is_group:
            taken.update(members.values())
            yield attribute, members


def _higher_of_two(table: "Table", item: Input) -> "NDArray[np.bool_] | None":
    """Return the rows that have the higher value, if the column has two numbers, as a scaled flag does."""
    if not table.has(item.name):
        return None
    column = table.column(item.name, item.domain)
    if len({column.value(row) for row in range(min(table.size, _SAMPLE_ROWS))}) > 2:
        return None
    values = column.as_categories()
    are_numbers = all(isinstance(level, int | float) and level == level for level in values.levels)
    return values.codes == 1 if are_numbers and len(values.levels) == 2 else None


def _groups_in_data(
    program: Program, secrets: Collection[str], table: "Table", taken: Collection[Input]
) -> Iterator[tuple[str, dict[str, Input]]]:
    """Yield each secret with the columns that are never set together with it, whatever their names."""
    free = [item for item in program.inputs if item.name not in program.unread and item not in taken]
    for secret in (item for item in free if item.name in secrets):
        is_whole_attribute = secret.name.rpartition(".")[2].casefold() in _ATTRIBUTES
        if is_whole_attribute or (own := _higher_of_two(table, secret)) is None:
            continue
        masks = ((item, _higher_of_two(table, item)) for item in free)
        apart = {item: other for item, other in masks if other is not None and not (own & other).any()}
        is_complete = (
            table.size >= _MIN_ROWS_FOR_COVER and functools.reduce(operator.or_, apart.values(), own).all()
        )
        members = {
            item.name: item
            for item, other in apart.items()
            if is_complete or own.sum() * other.mean() >= _SURPRISING_OVERLAP
        }
        if members:
            yield "group", {secret.name: secret} | members


def refuse_single_levels(program: Program, secrets: Collection[str], table: "Table | None") -> None:
    """Refuse a secret that is one level of an attribute, if the program reads another level too.

    Changing one column alone makes a person who cannot exist, and leaves the others to carry the attribute.
    """
    inputs = [item.name for item in program.inputs]
    secrets = {full for secret in secrets for full in matching_names(secret, inputs)}
    has_flag = any(item.name in secrets and may_be_flag(item, table) for item in program.inputs)
    groups = list(dummy_groups(program, table)) if has_flag else []
    if table is not None:
        taken = {item for _, members in groups for item in members.values()}
        groups += _groups_in_data(program, secrets, table, taken)
    if not groups:
        return
    behavior = program.behavior
    values = [behavior.result, behavior.raised, *(extra.value for extra in program.extras.values())]
    read = set(variables([term for value in values for term in terms_in(value)]))
    if behavior.cutoffs:  # past such a place, any input that the text mentions may be read
        read.update(v for item in program.inputs if item.name not in program.ignored for v in item.variables)
    for attribute, members in groups:
        names = [item.name for item in members.values()]
        if (secret := next((name for name in names if name in secrets), None)) is None:
            continue
        others = [item for item in members.values() if item.name != secret]
        are_flags = table is not None and all(is_known_flag(item, table) for item in members.values())
        if not are_flags:  # they cannot be joined, and secrets that change freely cover all that can happen
            others = [item for item in others if item.name not in secrets]
        if all(read.isdisjoint(item.variables) for item in others):
            continue
        is_found = set(levels_named(attribute, inputs).values()) == set(names)
        option = "" if is_found else f"--one-hot '{attribute}={','.join(names)}' "
        hint = (
            f"use {option}--secret {attribute}; if the column stands alone, use --one-hot 'flag={secret}'"
            " --secret flag"
        )
        if table is not None and not are_flags:
            hint = f"make each of them a secret: {' '.join(f'--secret {name}' for name in names)}"
        raise VerifairError(
            "ambiguous-input",
            f"`{secret}` and `{others[0].name}` look like levels of one attribute, and {program.name} takes"
            " both, so one cannot change without the other",
            hint,
        )
