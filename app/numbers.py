"""Exact numbers behind a comparison: a matrix entry, one position's distributions, and the input's cost in bits."""

import math
from collections.abc import Iterator
from typing import Literal, TypedDict, cast

import torch

from d3pm import Bound, checks

from . import columns, heatmaps
from .comparison import Comparison, Panel
from .heatmaps import Kind
from .jobs import job
from .playground import Playground
from .requests import Column, Compare, Inputs, States, Time

LIKELIEST = 8  # states of the model's belief that are shown for a large vocabulary
RARE = 1e-3  # if moving is rarer than this, the formulas are for staying
DRAWS = 3


class AtTime(Inputs):
    column: Column
    medium: Literal["picture", "text"]
    t: Time


class Cell(AtTime):
    kind: Kind
    source: int
    target: int


class Entry(TypedDict):
    value: float


class Position(AtTime):
    s: Time
    x: States
    clean: int
    index: int


class Distributions(TypedDict):
    row: list[float]
    posterior: list[float]
    belief: list[float]
    reverse: list[float]


class Factors(TypedDict):
    before: float
    between: float
    whole: float
    posterior: float
    modelBefore: float
    modelWhole: float
    reverse: float


class Numbers(TypedDict):
    s: int
    t: int
    x0: str
    xt: str
    j: str  # the state that the formulas are worked out for
    stays: float  # the chance that x_s is x_t: by the true posterior, or by the model where there is none
    moves: float | None  # likewise that it is j, unless j is x_t
    marks: list[int]  # where x_0 and x_t are among the states that are shown
    labels: list[str] | None
    curves: Distributions
    factors: Factors


class Measured(TypedDict):
    bits: float
    stderr: float
    examples: int
    split: str


class Estimate(TypedDict):
    bits: float
    prior: float
    stderr: float
    positions: int


class Cost(TypedDict):
    column: int
    medium: Literal["picture", "text"]
    model: str
    measured: Measured | None
    bound: Estimate | str  # or why it is infinite


@job(lane="quick")
def entry(playground: Playground, request: Cell) -> Iterator[Entry]:
    p = columns.corruption(playground.medium(request.medium, request).model, request.column, request.design)[1]
    states = tuple(checks.integer("A state", state, 0, p.num_states - 1) for state in (request.source, request.target))
    yield {"value": float(heatmaps.matrix(p, request.kind, request.t, states)[0, 1])}


@job(lane="quick")
def position(playground: Playground, request: Position) -> Iterator[Numbers]:
    """The four distributions at one position, and both formulas for the likeliest move, with their factors."""
    medium, s, t = playground.medium(request.medium, request), request.s, request.t
    p = columns.corruption(medium.model, request.column, request.design)[1]
    index = checks.integer("The position", request.index, 0, len(request.x) - 1)
    whole = checks.integers("x", medium.shaped(request.x), 0, p.num_states - 1)
    x0, xt = (
        torch.tensor([checks.integer("The clean state", request.clean, 0, p.num_states - 1)]),
        whole.flatten()[index, None],
    )
    logits = medium.model.predict(whole, t, p).cpu().flatten(0, -2)[index, None].double()
    curves = {
        "row": p.transition(x0, 0, t)[0],
        "posterior": p.posterior(x0, xt, s, t)[0],
        "belief": p.belief(logits, xt, t)[0],
        "reverse": p.reverse(logits, xt, s, t)[0],
    }
    step = curves["posterior"] if curves["posterior"].any() else curves["reverse"]
    moves = step.index_fill(0, xt, 0)
    j, r = moves.argmax()[None] if moves.sum() > RARE else xt, logits.softmax(-1)[0]
    states = list(range(p.num_states))
    if p.num_states > heatmaps.WHOLE[medium.role]:
        ranked = (curves["belief"] + 1e-30 * r).topk(LIKELIEST).indices.tolist()
        states = list(dict.fromkeys([int(x0), int(xt), int(j), *ranked, *[p.mask] * (p.mask is not None)]))  # type: ignore[list-item]
    yield {
        "s": s,
        "t": t,
        "x0": medium.label(int(x0)),
        "xt": medium.label(int(xt)),
        "j": medium.label(int(j)),
        "stays": float(step[xt]),
        "moves": None if j == xt else float(step[j]),
        "marks": [states.index(int(state)) for state in (x0, xt)],
        "labels": [medium.label(state) for state in states] if len(states) <= 64 else None,
        "curves": cast(Distributions, {name: curve[states].tolist() for name, curve in curves.items()}),
        "factors": {
            "before": float(p.transition(x0, 0, s)[0, j]),
            "between": float(p.transition(j, s, t)[0, xt]),
            "whole": float(curves["row"][xt]),
            "posterior": float(curves["posterior"][j]),
            "modelBefore": float(r @ p.evidence(j, s)[0]),
            "modelWhole": float(r @ p.evidence(xt, t)[0]),
            "reverse": float(curves["reverse"][j]),
        },
    }


@job()
def costs(playground: Playground, request: Compare) -> Iterator[Cost]:
    """For each panel, the bound on this very input, beside the model's on its own data if that was measured."""
    for (column, _), panel in Comparison(playground, request).panels.items():
        bound = panel.medium.model.bits_per_dim(panel.clean, panel.p, draws=DRAWS, batch_size=4)
        yield {
            "column": column,
            "medium": panel.medium.role,
            "model": panel.medium.name,
            "measured": _measured(panel) if request.columns[column].schedule == "usual" else None,
            "bound": _estimate(panel, bound),
        }


def _measured(panel: Panel) -> Measured | None:
    for figure in panel.medium.model.config.figures:
        if (figure.corruption, figure.steps) == (panel.name, panel.p.num_steps):
            return {"bits": figure.bits, "stderr": figure.stderr, "examples": figure.examples, "split": figure.split}
    return None


def _estimate(panel: Panel, bound: Bound) -> Estimate | str:
    if math.isfinite(bound.total):
        return {"bits": bound.total, "prior": bound.prior, "stderr": bound.stderr, "positions": panel.clean.numel()}
    if math.isfinite(bound.prior):
        return "The model gives no chance at all to something in your input."
    why = "At t = T a position may still be in a state to which the prior gives no chance."
    if panel.name == "design":
        return f"{why} Some uniform noise in your design gives a number."
    return f"{why} The schedule 1/(T−t+1) gives a number, since its last step leaves nothing unabsorbed."
