"""Transition matrices as 8-bit colour levels."""

import base64
import threading
import zlib
from functools import lru_cache
from typing import Literal, TypedDict, cast

import torch
from cachetools import LRUCache, cached
from torch import Tensor

import d3pm
from d3pm import scales

from .media import Medium

Kind = Literal["step", "cumulative"]
WHOLE = {"picture": 257, "text": 64}  # the most states that are all shown
OWN = 32  # beyond, so many of the input's own are, each with a neighbour


class Ticks(TypedDict):
    """Of the colour bar."""

    tickvals: list[int]
    ticktext: list[str]


class Curve(TypedDict):
    x: list[float]
    y: list[float]


def ticks(size: int) -> Ticks:
    return cast(Ticks, scales.ticks(size))


def shown(medium: Medium, p: d3pm.Corruption, clean: Tensor) -> tuple[int, ...] | None:
    """The states of a large vocabulary to show, or None for all."""
    if p.num_states <= WHOLE[medium.role]:
        return None
    states = _paired(medium, tuple(dict.fromkeys(clean.flatten().tolist()))[:OWN])
    sink = [int(p.prior.argmax())] if p.prior.max() > 2 * p.prior.min() else []
    return tuple(dict.fromkeys(states + sink))


@lru_cache(maxsize=16)
def _paired(medium: Medium, own: tuple[int, ...]) -> list[int]:
    return [state for pair in zip(own, medium.near(own), strict=True) for state in pair]


def matrix(p: d3pm.Corruption, kind: str, t: int, states: tuple[int, ...] | None = None) -> Tensor:
    """Qbar_t, or Q_t, between `states`. Both are the identity at t = 0."""
    s = max(t - 1, 0) if kind == "step" else 0
    return p.matrix(s, t) if states is None else p.transition(torch.tensor(states), s, t)[:, states]


def encoded(probabilities: Tensor, size: int) -> str:
    return base64.b64encode(zlib.compress(scales.levels(probabilities, size).tobytes(), 1)).decode()


@cached(LRUCache(24 << 20, getsizeof=lambda text: len(text) + 8192), lock=threading.Lock())
def packed(p: d3pm.Corruption, kind: str, t: int, states: tuple[int, ...] | None) -> str:
    return encoded(matrix(p, kind, t, states), p.num_states)
