"""Transition matrices as 8-bit colour levels, and their exact entries on request."""

import base64
import math
import zlib
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

import d3pm

from .comparison import COLUMNS, Playground, whole

FAINTEST = 1e-7  # smaller probabilities share the lowest colour; only 0 itself is black
GAIN = 8  # a change of 1/GAIN in log probability is about the least that shows next to 1/K
LINEAR = 0.25  # this share of the scale is linear, so that 0.3 and 0.9 differ too


def levels(probabilities: Tensor, size: int) -> Tensor:
    """1..255 on a log scale that is stretched around 1/K, where chains spend their late steps. 0 stays 0.

    The scale is the same at every t, so colours compare across time and columns.
    """
    low, high = math.asinh(GAIN * math.log(FAINTEST * size)), math.asinh(GAIN * math.log(size))
    chance = probabilities.float().clamp_min(FAINTEST)
    warped = (chance * size).log_().mul_(GAIN).asinh_().sub_(low).div_(high - low)
    return warped.lerp_(chance, LINEAR).mul_(254).add_(1.5).byte() * (probabilities > 0)


def ticks(size: int) -> dict[str, list[Any]]:
    marks = {f"{n}/{size}": n / size for n in (0.5, 1, 2)} | {"1e-7": FAINTEST, "0.5": 0.5, "1": 1.0}
    return {"tickvals": levels(torch.tensor(list(marks.values())), size).tolist(), "ticktext": list(marks)}


def matrix(p: d3pm.Corruption, kind: str, t: int) -> Tensor:
    """Qbar_t, or Q_t. Both are the identity at t = 0."""
    return p.matrix(max(t - 1, 0) if kind == "step" else 0, t)


@lru_cache(maxsize=4096)
def packed(p: d3pm.Corruption, kind: str, t: int) -> str:
    return base64.b64encode(zlib.compress(levels(matrix(p, kind, t), p.num_states).numpy().tobytes(), 3)).decode()


def entry(playground: Playground, cell: Any) -> float | None:
    """The exact value under the pointer, or None for a request that names no cell."""
    try:
        if cell["column"] not in COLUMNS or cell["kind"] not in ("step", "cumulative"):
            return None
        p = playground.corruption(cell["medium"], cell["column"])
        source, target = (whole("A state", cell[key], 0, p.num_states - 1) for key in ("from", "to"))
        return float(matrix(p, cell["kind"], whole("The time", cell["t"], 0, p.num_steps))[source, target])
    except (KeyError, TypeError, ValueError):
        return None
