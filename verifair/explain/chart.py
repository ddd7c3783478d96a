"""Plots an audit: the attributions with and without the defense, or each group's cost of recourse."""

import os

import numpy as np

from verifair.explain.result import EXPLAINER_TITLES, ExplainResult, leading_columns
from verifair.files.pictures import BLUE, ORANGE, new_figure, save
from verifair.results.page import printable
from verifair.results.serialization import group_name

_BAR_STYLES = ((BLUE, ""), (ORANGE, "//"), ("gray", ".."))


def draw(result: ExplainResult, path: str | os.PathLike[str]) -> None:
    """Save a bar chart of the result, in the format that the path's extension names."""
    if result.groups:
        names = [f"{group.search}: {group_name(group.secret)}" for group in result.groups]
        unit = "mean cost of recourse"
        series = {
            "from the row": [group.cost for group in result.groups],
            "from a shifted start": [group.shifted_cost for group in result.groups],
            "exact": [group.exact_cost or 0 for group in result.groups],
        }
    else:
        names, unit = leading_columns(result), "mean absolute weight"
        titles = {"plain": EXPLAINER_TITLES[result.explainer], "defended": "defended"}
        series = {
            title: [result.attributions[side].get(name, 0) for name in names]
            for side, title in titles.items()
        }
    figure = new_figure(7, 1.5 + 0.5 * len(names))
    axes, places = figure.subplots(), np.arange(len(names))
    shown = {title: values for title, values in series.items() if any(values)}
    for number, (title, values) in enumerate(shown.items()):
        color, hatch = _BAR_STYLES[number]
        beside = places + (number - (len(shown) - 1) / 2) * 0.3
        axes.barh(beside, values, 0.3, label=title, color=color, hatch=hatch, edgecolor="white")
    axes.set_yticks(places, [printable(name) for name in names], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(unit)
    if shown:
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(shown), frameon=False)
    save(figure, path)
