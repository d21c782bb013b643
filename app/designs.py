"""A visitor's own corruption: the chain, the lines of `d3pm` that build it, and a preview of its matrices."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypedDict

import torch
from pydantic import Field
from torch import Tensor

import d3pm

from . import heatmaps
from .heatmaps import Curve, Ticks
from .jobs import job
from .requests import MAX_EDITED, Checked, Design, Time

REACHED_BITS = 0.001


class Preview(Checked):
    design: Design
    states: int = Field(default=8, ge=2, le=256)
    t: Time = 1


class Matrix(TypedDict):
    levels: str
    numbers: list[list[float]] | None


class Editable(TypedDict):
    matrix: list[list[float]]
    drift: float


class Previewed(TypedDict):
    t: int
    T: int
    states: int
    ticks: Ticks
    step: Matrix
    cumulative: Matrix
    editable: Editable | None
    prior: list[float]
    information: Curve
    reached: bool
    gap: float | None  # in bits a position; None is infinite
    code: str


class Part(NamedTuple):
    """Of a mixture."""

    weight: float
    p: d3pm.Corruption
    code: str


def schedule(name: str, steps: int) -> tuple[Tensor, str]:
    """Betas, and their code. The linear one is the paper's, scaled so that any T adds as much noise."""
    ends = [float(f"{min(1, end * 1000 / steps):.3g}") for end in (1e-4, 0.02)] if name == "linear" else []
    return getattr(d3pm.schedules, name)(steps, *ends), f"d3pm.schedules.{name}({', '.join(map(str, [steps, *ends]))})"


def betas(design: Design) -> tuple[Tensor, str]:
    values, code = schedule(design.schedule, design.T)
    if design.strength == 1:
        return values, code
    return (design.strength * values).clamp(max=1), f"({design.strength} * {code}).clamp(max=1)"


@lru_cache(maxsize=16)
def build(design: Design, size: int) -> tuple[d3pm.Corruption, str]:
    """The chain over `size` ordered states, and its code."""
    values, code = betas(design)
    lines = ["import torch, d3pm\n" if design.matrix else "import d3pm\n", f"K, betas = {size}, {code}"]
    if design.matrix:
        lines += _matrix_code(design)
    parts = _edited(design, size, values) if design.matrix else _mixed(design, size, values)
    if len(parts) == 1:
        return parts[0].p, "\n".join([*lines, f"p = {parts[0].code}"])
    weights = [part.weight for part in parts]
    lines += ["parts = [", *(f"    {part.code}," for part in parts), "]", f"weights = {weights}"]
    lines.append("p = d3pm.Mixture(parts, [w / sum(weights) for w in weights])")
    return d3pm.Mixture([part.p for part in parts], [w / sum(weights) for w in weights]), "\n".join(lines)


def _mixed(design: Design, size: int, values: Tensor) -> list[Part]:
    options: dict[str, dict[str, int]] = {
        "Uniform": {},
        "Absorbing": {"state": round(design.level * (size - 1))},
        "Gaussian": {},
        "Band": {"band": max(1, round(design.width * (size - 1)))},
    }
    parts = []
    for name, given in options.items():
        if weight := getattr(design, name.lower()):
            arguments = ", ".join(["K", "betas", *(f"{key}={value}" for key, value in given.items())])
            parts.append(Part(weight, getattr(d3pm, name)(size, values, **given), f"d3pm.{name}({arguments})"))
    return parts


def _edited(design: Design, size: int, values: Tensor) -> list[Part]:
    """The matrix moves between equal bands of the states."""
    matrix, band = torch.tensor(design.matrix, dtype=torch.float64), torch.arange(size) * len(design.matrix) // size
    banded = (matrix[:, band] / band.bincount()[band])[band]
    moves = d3pm.LowRank(banded / banded.sum(1, keepdim=True), values)
    parts = [
        Part(round(1 - design.drift, 6), moves, "d3pm.LowRank(A / A.sum(1, keepdim=True), betas)"),
        Part(design.drift, d3pm.Gaussian(size, values), "d3pm.Gaussian(K, betas)"),
    ]
    return [part for part in parts if part.weight]


def _matrix_code(design: Design) -> list[str]:
    return [
        "A = torch.tensor([",
        *(f"    {list(row)}," for row in design.matrix),
        "], dtype=torch.float64)",
        "band = torch.arange(K) * len(A) // K  # A moves between equal bands of the states",
        "A = (A[:, band] / band.bincount()[band])[band]",
    ]


def editable(design: Design, size: int) -> Editable:
    """The sliders' chain as a matrix to edit.

    Uniform, absorbing and band noise all have the form Q_t = (1 - beta_t) I + beta_t A, so their A is their step at
    beta = 1. Gaussian noise has no such form, and stays beside the matrix.
    """
    parts = _mixed(design.model_copy(update={"gaussian": 0}), size, torch.ones(1, dtype=torch.float64))
    rest = sum(part.weight for part in parts)
    moves = torch.full((size, size), 1 / size, dtype=torch.float64)  # where only Gaussian noise has any weight
    if parts:
        moves = torch.stack([part.weight / rest * part.p.matrix(0, 1) for part in parts]).sum(0)
    return {"matrix": moves.round(decimals=3).tolist(), "drift": round(design.gaussian / (design.gaussian + rest), 3)}


@job(lane="quick")
def preview(_: object, request: Preview) -> Iterator[Previewed]:
    design = request.design
    size, t = len(design.matrix) or request.states, min(max(request.t, 1), design.T)
    p, code = build(design, size)
    times, left = d3pm.schedules.information_curve(p)
    gap = float(p.prior_kl(torch.arange(size)).max()) / math.log(2)
    small = size <= MAX_EDITED

    def shown(kind: heatmaps.Kind) -> Matrix:
        matrix = heatmaps.matrix(p, kind, t)
        return {"levels": heatmaps.encoded(matrix, size), "numbers": matrix.tolist() if small else None}

    yield {
        "t": t,
        "T": design.T,
        "states": size,
        "ticks": heatmaps.ticks(size),
        "step": shown("step"),
        "cumulative": shown("cumulative"),
        "editable": editable(design, size) if small and not design.matrix else None,
        "prior": p.prior.tolist(),
        "information": {"x": times.tolist(), "y": left.round(4).tolist()},
        "reached": gap < REACHED_BITS,
        "gap": gap if math.isfinite(gap) else None,
        "code": code,
    }
