"""Puts a linear model's or a network's first layer in terms of the model's own columns."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from verifair.ir.models.network import Feature, Layer, Network
from verifair_models.lowering.tables import Image
from verifair_models.model.model import Column, Unsupported
from verifair_models.readers.parts import Layers

_MANY_FEATURES = 64


def network_of(parts: Layers, images: list[Image]) -> tuple[Network, list[Column]]:
    """With the columns that are its arguments. A feature whose weights are all zero adds nothing."""
    first, *deeper = parts.layers
    if not all(np.isfinite(layer.weights).all() and np.isfinite(layer.bias).all() for layer in parts.layers):
        raise Unsupported("a weight that is not a number")
    used = (first.weights if first.sizes is None else first.sizes).any(axis=1)
    places: dict[Column, list[int]] = {}
    for place in np.flatnonzero(used).tolist():
        places.setdefault(images[place].feature.column, []).append(place)
    sizes = np.abs(first.weights) if first.sizes is None else first.sizes
    features: list[Feature] = []
    weights, bounds, summands = [first.weights[:0]], [sizes[:0]], first.summands
    for argument, (column, own) in enumerate(places.items()):
        units = len(first.bias)
        if column.kind == "category" and len(own) > max(_MANY_FEATURES, units):
            features += _folded([images[place] for place in own], first.weights[own], sizes[own], argument)
            weights.append(np.eye(units))
            bounds.append(np.eye(units))
            summands += 2 * len(own)  # the library's additions, and those of the folding
        else:
            features += [_feature(images[place], argument) for place in own]
            weights.append(first.weights[own])
            bounds.append(sizes[own])
    first = Layer(np.concatenate(weights), first.bias, np.concatenate(bounds), summands)
    single = parts.single or all(image.is_single for image in images)
    return Network(features, [first, *deeper], single), list(places)


def _folded(images: list[Image], weights: Any, sizes: Any, argument: int) -> list[Feature]:
    """Return one table for each unit, with what all the features of a category add to it.

    Thousands of one-hot features would otherwise each need a table of thousands.
    """
    starts = np.cumsum([0, *(len(image.codes) for image in images)])
    codes = np.concatenate([image.codes for image in images])
    values = np.nan_to_num(np.concatenate([image.values for image in images]))  # NaN makes it raise
    by_code = sparse.csc_array((values, codes, starts), shape=(images[0].size, len(images)))
    return [
        Feature(argument, table=tuple(sums.tolist()), offset_size=float(size))
        for sums, size in zip((by_code @ weights).T, (abs(by_code) @ sizes).max(axis=0), strict=True)
    ]


def _feature(image: Image, argument: int) -> Feature:
    if image.is_category:
        return Feature(argument, table=tuple(np.nan_to_num(image.table).tolist()))  # NaN makes it raise
    slope, offset, size = 1.0, 0.0, 0.0
    for symbol, constant in image.feature.steps:
        if symbol == "+":
            offset, size = offset + constant, size + abs(constant)
        elif symbol in "*/":
            slope, offset, size = (
                part * constant if symbol == "*" else part / constant for part in (slope, offset, size)
            )
        else:
            raise Unsupported("a scaler that clips, in front of a linear model or a network")
    return Feature(argument, slope, offset, 0.0 if math.isnan(image.missing) else image.missing, None, size)
