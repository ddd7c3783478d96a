"""Puts a linear model's or a network's first layer in terms of the model's own columns."""

import math

import numpy as np

from verifair.ir.models.network import Feature, Network
from verifair_models.features import Image
from verifair_models.model import Column, Unsupported
from verifair_models.readers.parts import Layers


def network_of(parts: Layers, images: list[Image]) -> tuple[Network, list[Column]]:
    """With the columns that are its arguments. A feature whose weights are all zero adds nothing."""
    first, *deeper = parts.layers
    if not all(np.isfinite(layer.weights).all() and np.isfinite(layer.bias).all() for layer in parts.layers):
        raise Unsupported("a weight that is not a number")
    used = (first.weights if first.sizes is None else first.sizes).any(axis=1)
    kept = [image for image, is_used in zip(images, used, strict=True) if is_used]
    arguments = list(dict.fromkeys(image.feature.column for image in kept))
    features = [_feature(image, arguments.index(image.feature.column)) for image in kept]
    first = first._replace(
        weights=first.weights[used], sizes=None if first.sizes is None else first.sizes[used]
    )
    single = parts.single or all(image.is_single for image in images)
    return Network(features, [first, *deeper], single), arguments


def _feature(image: Image, argument: int) -> Feature:
    if image.table is not None:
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
