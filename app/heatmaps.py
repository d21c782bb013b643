"""Transition matrices as 8-bit colour levels."""

import base64
import math
import threading
import zlib
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor

import d3pm

from .media import Medium

FAINTEST = 1e-7  # smaller probabilities share the lowest colour; only 0 itself is black
GAIN = 8  # a change of 1/GAIN in log probability is about the least that shows next to 1/K
LINEAR = 0.25  # this share of the scale is linear, so that 0.3 and 0.9 differ too
DROPPED_BITS = 12  # of a float32's 23; what is left is good to a tenth of a level
WHOLE = {"picture": 257, "text": 64}  # the most states that are all shown
OWN = 32  # beyond, so many of the input's own are, each with a neighbour


def levels(probabilities: Tensor, size: int) -> np.ndarray:
    """1..255 on a log scale that is stretched around 1/K, where chains spend their late steps. 0 stays 0.

    The scale is the same at every t, so colours compare across time and columns.
    """
    chances = probabilities.numpy()
    return _scale(size).take(chances.astype(np.float32).view(np.int32) >> DROPPED_BITS, mode="clip") * (chances > 0)


@lru_cache(maxsize=32)
def _scale(size: int) -> np.ndarray:
    """The level of every float32 from 0 to 1, by its leading bits: a look-up is far quicker than the logarithms."""
    low, high = math.asinh(GAIN * math.log(FAINTEST * size)), math.asinh(GAIN * math.log(size))
    leading = torch.arange(1 + (int(np.float32(1).view(np.int32)) >> DROPPED_BITS), dtype=torch.int32)
    chance = (leading << DROPPED_BITS).view(torch.float32).clamp_min(FAINTEST)
    warped = (chance * size).log_().mul_(GAIN).asinh_().sub_(low).div_(high - low)
    return warped.lerp_(chance, LINEAR).mul_(254).add_(1.5).byte().numpy()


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
    return base64.b64encode(zlib.compress(levels(probabilities, size).tobytes(), 1)).decode()


@cached(LRUCache(24 << 20, getsizeof=lambda text: len(text) + 8192), lock=threading.Lock())
def packed(p: d3pm.Corruption, kind: str, t: int, states: tuple[int, ...] | None) -> str:
    return encoded(matrix(p, kind, t, states), p.num_states)
