"""Reads the categories that an encoder of category_encoders knows. A pipeline with one is only called."""

from typing import Any

from verifair_models.adapter.interface import Adapter
from verifair_models.lowering.features import Feature, mark_encoded


class CategoryEncodersAdapter(Adapter):
    def note_step_categories(self, step: Any, features: list[Feature]) -> None:
        by_name = {feature.column.name: feature for feature in features}
        for entry in getattr(getattr(step, "ordinal_encoder", step), "mapping", None) or ():
            if isinstance(entry, dict) and entry.get("col") in by_name:
                listed = dict(entry["mapping"])  # it lists NaN, whether or not it saw one
                mark_encoded(by_name[entry["col"]], [known for known in listed if known == known])


ADAPTER = CategoryEncodersAdapter()
