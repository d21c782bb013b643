"""Bounds under a model's own corruptions, and under others that test how well an image model generalises."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import d3pm


def _salt_and_pepper(size: int) -> d3pm.Corruption:
    prior = torch.zeros(size)
    prior[[0, -1]] = 0.5
    return d3pm.Resampling(prior)


def _fade(size: int) -> d3pm.Corruption:
    """Each unit of brightness dies by itself, so x_t is binomial: skewed, and never brighter than x_0."""
    levels = torch.arange(size, dtype=torch.float64)
    return d3pm.RateMatrix(levels[1:].diag(-1) - levels.diag())


# The randomised family of `noise.py` can absorb to black or white. It holds nothing shaped like the last three.
OTHERS: dict[str, Callable[[int], d3pm.Corruption]] = {
    "black": lambda size: d3pm.Absorbing(size, state=0),
    "white": lambda size: d3pm.Absorbing(size, state=size - 1),
    "band": lambda size: d3pm.Band(size, band=20),
    "salt-and-pepper": _salt_and_pepper,
    "fade": _fade,
}


def corruption(model: d3pm.Model, name: str) -> d3pm.Corruption:
    others = OTHERS if model.codec.ordered else {}
    if name not in (*model.corruptions, *others):
        raise ValueError(f"corruption must be one of {', '.join((*model.corruptions, *others))}, got {name!r}")
    return others[name](model.num_states) if name in others else model.corruption(name)


def bounds(model: d3pm.Model, x: Tensor, names: Sequence[str], **options: Any) -> Iterator[tuple[str, d3pm.Bound]]:
    for name, p in [(name, corruption(model, name)) for name in names]:
        yield name, model.bits_per_dim(x, p, **options)
