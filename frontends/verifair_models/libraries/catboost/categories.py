"""Finds the categories of CatBoost's columns, of which it keeps only hashes.

The user's data and domains name them. A proof must cover every category that the model knows, so the hashes
of those names are held against the model's own. That also shows whether they are spelled as in training.
"""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from verifair.calling.guesses import Guess
from verifair_models.libraries.catboost.files import describe, one_hot_limit
from verifair_models.lowering.features import Encodings
from verifair_models.model.columns import ModelColumn
from verifair_models.model.model import Unsupported
from verifair_models.model.user_context import UserContext

MAX_COMBINATIONS = 200_000  # of the values that one counter reads
_MULTIPLIER, _EMPTY = 0x4906BA494954CB65, 2**64 - 1  # of the keys in a counter's table


def pool_of(model: Any, values: Mapping[int, Sequence[Any]]) -> Any:
    """Return rows for a model, given equally many values for some features. The others are 0."""
    import catboost

    rows = np.zeros((len(next(iter(values.values()))), len(model.feature_names_)), object)
    for place, cells in values.items():
        rows[:, place] = cells
    return catboost.Pool(rows, cat_features=model.get_cat_feature_indices(), thread_count=1)


def find_categories(model: Any, columns: Mapping[int, ModelColumn], user: UserContext) -> Encodings:
    """Return the values of each categorical feature, or raise `Unsupported` if the model knows others."""
    found = {place: _listed(columns[place].name, user) for place in model.get_cat_feature_indices()}
    longest = max(map(len, found.values()))
    padded = {place: values + values[:1] * (longest - len(values)) for place, values in found.items()}
    described = describe(model, pool_of(model, padded))
    info = described["features_info"]
    hash_of = {entry["value"]: _signed(entry["hash"]) for entry in info.get("cat_features_hash", ())}
    features = {feature["feature_index"]: feature for feature in info["categorical_features"]}
    hashes = {
        index: {hash_of[str(value)] for value in found[feature["flat_feature_index"]]}
        for index, feature in features.items()
    }
    open_ended = []
    for index, feature in features.items():
        name = columns[feature["flat_feature_index"]].name
        matches = [value in hashes[index] for value in feature.get("values", ())]  # of one-hot splits
        matches += _matches_in_counters(index, described.get("ctr_data", {}), hashes)
        if matches and not any(matches):
            raise Unsupported(f"`{name}` in another spelling than CatBoost was trained on")
        if not all(matches) and user.stated(name) is None:
            raise Unsupported(
                f"a category of `{name}` that CatBoost knows and the data lacks (list them with --domain)"
            )
        named = set(feature.get("values", ()))
        if named == hashes[index] and len(named) < one_hot_limit(model) and user.stated(name) is None:
            open_ended.append(feature["flat_feature_index"])
    if open_ended and user.takes_other(_further_category([columns[place].name for place in open_ended])):
        for place in open_ended:
            found[place].append(_unlisted(found[place]))
    return found


def _further_category(names: list[str]) -> Guess:
    """Return the guess for columns each of whose listed values has a one-hot split.

    The model keeps no trace of a category that no split names. All of those go the same way, which here no
    listed value goes, so one more value stands for them.
    """
    listed = ", ".join(names[:4])
    return Guess(
        "further-category",
        f"the data has every category of {listed}",
        f"{listed} had a further category in training, of which CatBoost keeps no trace",
        f"give the values of {listed} with --domain",
        verdicts=("proved",),
    )


def _unlisted(values: list[Any]) -> Any:
    """Return a value of the same type as these that is none of them."""
    if isinstance(values[0], int):
        return max(values) + 1
    return next(text for count in itertools.count() if (text := "other" + "_" * count) not in values)


def _listed(name: str, user: UserContext) -> list[Any]:
    """Return the values that the data and the domain give a column."""
    values = user.all_values(name)
    if None in values:  # CatBoost refuses those, so its owner has a text for them, which may be "NA"
        raise Unsupported(f"a missing value in CatBoost's categorical column `{name}`")
    if not values or {type(value) for value in values} not in ({str}, {int}):
        raise Unsupported(f"CatBoost's `{name}`, without its texts or integers from --data or --domain,")
    if not user.stored_texts(name) <= set(map(str, values)):  # "02" is read as 2, which has another hash
        raise Unsupported(f"a number with a spelling of its own in CatBoost's categorical column `{name}`")
    return values


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def _matches_in_counters(index: int, counters: dict[str, Any], hashes: Mapping[int, set[int]]) -> list[bool]:
    """Return, for each combination that training had with a feature, whether the listed values make it.

    Every counter that reads the feature has all of its categories, so the smallest is enough.
    """
    reading = []
    for identifier, counter in counters.items():
        elements = json.loads(identifier)["identifier"]
        read = [e["cat_feature_index"] for e in elements if e["combination_element"] == "cat_feature_value"]
        if index in read:  # the outcomes of splits follow the categories in a key
            options = [*(hashes[each] for each in read), *[{0, 1}] * (len(elements) - len(read))]
            reading.append(((len(read), math.prod(map(len, options))), options, counter))
    if not reading:
        return []
    (_, size), options, counter = min(reading, key=lambda entry: entry[0])
    if size > MAX_COMBINATIONS:
        raise Unsupported("CatBoost with so many categories")
    made = set(map(_key, itertools.product(*options)))
    keys = map(int, counter["hash_map"][:: counter["hash_stride"]])
    return [key in made for key in keys if key != _EMPTY]


def _key(parts: Sequence[int]) -> int:
    key = 0
    for part in parts:
        key = _MULTIPLIER * (key + _MULTIPLIER * part) % 2**64
    return key
