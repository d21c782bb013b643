"""Transition matrices as 8-bit colour levels."""

import base64
import math
import threading
import zlib
from typing import Any

import torch
from cachetools import LRUCache, cached
from torch import Tensor

import d3pm

from .media import Medium

FAINTEST = 1e-7  # smaller probabilities share the lowest colour; only 0 itself is black
GAIN = 8  # a change of 1/GAIN in log probability is about the least that shows next to 1/K
LINEAR = 0.25  # this share of the scale is linear, so that 0.3 and 0.9 differ too
WHOLE = {"picture": 257, "text": 64}  # the most states that are all shown
OWN = 32  # beyond, so many of the input's own are, each with a neighbour


def levels(probabilities: Tensor, size: int) -> Tensor:
    """1..255 on a log scale that is stretched around 1/K, where chains spend their late steps. 0 stays 0.

    The scale is the same at every t, so colours compare across time and columns.
    """
    low, high = math.asinh(GAIN * math.log(FAINTEST * size)), math.asinh(GAIN * math.log(size))
    chance = probabilities.float().clamp_min(FAINTEST)
    warped = (chance * size).log_().mul_(GAIN).asinh_().sub_(low).div_(high - low)
    return warped.lerp_(chance, LINEAR).mul_(254).add_(1.5).byte() * (probabilities > 0)


def ticks(size: int) -> dict[str, list[Any]]:
    marks = (
        {f"{n / size:.2g}": n / size for n in (0.5, 2) if n / size < 0.4} | {f"1/{size}": 1 / size} if size > 2 else {}
    )
    marks = marks | {"1e-7": FAINTEST, "0.5": 0.5, "1": 1.0}
    return {"tickvals": levels(torch.tensor(list(marks.values())), size).tolist(), "ticktext": list(marks)}


def shown(medium: Medium, p: d3pm.Corruption, clean: Tensor) -> tuple[int, ...] | None:
    """The states of a large vocabulary to show, or None for all."""
    if p.num_states <= WHOLE[medium.role]:
        return None
    own = list(dict.fromkeys(clean.flatten().tolist()))[:OWN]
    states = [state for pair in zip(own, medium.near(own), strict=True) for state in pair]
    sink = [int(p.prior.argmax())] if p.prior.max() > 2 * p.prior.min() else []
    return tuple(dict.fromkeys(states + sink))


def matrix(p: d3pm.Corruption, kind: str, t: int, states: tuple[int, ...] | None = None) -> Tensor:
    """Qbar_t, or Q_t, between `states`. Both are the identity at t = 0."""
    s = max(t - 1, 0) if kind == "step" else 0
    return p.matrix(s, t) if states is None else p.transition(torch.tensor(states), s, t)[:, states]


def encoded(probabilities: Tensor, size: int) -> str:
    return base64.b64encode(zlib.compress(levels(probabilities, size).numpy().tobytes(), 3)).decode()


@cached(LRUCache(24 << 20, getsizeof=lambda text: len(text) + 8192), lock=threading.Lock())
def packed(p: d3pm.Corruption, kind: str, t: int, states: tuple[int, ...] | None) -> str:
    return encoded(matrix(p, kind, t, states), p.num_states)
