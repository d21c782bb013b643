"""What the Lab shows of the grid. `d3pm.exact` works out the laws, and they are sent as colour levels."""

import base64
import math
import threading
import zlib
from collections.abc import Iterator, Sequence
from typing import Annotated, TypedDict, get_args

import numpy as np
import torch
from cachetools import LRUCache, cached
from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator
from torch import Tensor

import d3pm
from d3pm import exact, scales

from ..jobs import job
from ..requests import Checked, Design, Seed
from . import learning, networks, shapes
from .chains import GRID, Kind, Steps, T, corruptions
from .learning import Progress, Run, Weights
from .shapes import SIDE

PATHS = 6
AHEAD = 8  # steps to where a cell goes
TIMES, POINTS = 16, 24  # a batch has so many times for each corruption, and so many data at each
PLAN = learning.Plan(steps=1200, lr=0.01, first=4, longest=40)


class Letter(Checked):
    letter: str = "D"

    @field_validator("letter")
    @classmethod
    def _check(cls, letter: str) -> str:
        if not (len(letter) == 1 and "!" <= letter <= "~"):
            raise ValueError("Type one letter from A to Z, or a digit.")
        return letter


class Drawn(Checked):
    drawing: str
    design: Design = Design()

    @field_validator("drawing")
    @classmethod
    def _check(cls, drawing: str) -> str:
        if len(drawing) != SIDE**2 or drawing.strip("0123456789abcdef"):
            raise ValueError("The drawing cannot be read. Choose a shape, or paint one.")
        if not drawing.strip("0"):
            raise ValueError("The drawing is empty. Paint a few cells, or choose a shape.")
        return drawing

    @field_validator("design", mode="wrap")
    @classmethod
    def _usable(cls, given: object, check: ValidatorFunctionWrapHandler) -> Design:
        try:
            return check(given)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise ValueError(f"Put your design right on the Design tab. {reason}") from None


class Noising(Drawn):
    seed: Seed = 0


class Denoising(Drawn):
    steps: Steps = 16
    weights: Weights | None = None  # None is the ideal denoiser, and "" an untrained network

    def diffusions(self) -> dict[Kind, d3pm.Diffusion]:
        chains = corruptions(self.design)
        if self.weights is None:
            return {kind: exact.ideal(shapes.law(self.drawing), p) for kind, p in chains.items()}
        network = networks.for_grid(self.weights)
        return {kind: network.diffusion(p) for kind, p in chains.items()}


class Picked(Denoising):
    cell: tuple[Annotated[int, Field(ge=0, le=SIDE)], Annotated[int, Field(ge=0, le=SIDE)]]


class GridRun(Drawn, Run):
    steps: Steps = 16


class Shapes(TypedDict):
    roll: str
    board: str
    moons: str
    letter: str


class Forward(TypedDict):
    """`laws` and `matrices` hold q(x_t) and Qbar_t for t = 0..T, and each path a cell for each t."""

    kind: Kind
    states: int
    entropy: float
    laws: str
    matrices: str
    paths: list[list[list[int]]]


class Reverse(TypedDict):
    """`laws` holds p(x_t) at each of the falling `times`. The figures are in bits a datum, and None is infinite."""

    kind: Kind
    steps: int
    times: list[int]
    laws: str
    kl: float | None
    bound: float | None


class Fates(TypedDict):
    """For x_t at one cell, and t = 0..T: its chance, q(x_0 | x_t), q(x_later | x_t) and p(x_earlier | x_t)."""

    kind: Kind
    chances: list[float]
    later: list[int]
    earlier: list[int]
    origins: str
    futures: str
    moves: str


class GridProgress(Progress):
    entropy: float
    reverses: list[Reverse]


def _packed(levels: Sequence[np.ndarray]) -> str:
    return base64.b64encode(zlib.compress(np.stack(levels).tobytes(), 1)).decode()


def _film(laws: Sequence[Tensor], data: Tensor) -> str:
    """The data's likeliest cell is white. A masked coordinate sums a row or a column, and so has a scale of its own."""
    white = torch.full_like(laws[0], float(data.max()))
    white[:SIDE, SIDE:], white[SIDE:, :SIDE], white[SIDE:, SIDE:] = data.sum(1).max(), data.sum(0).max(), 1
    return _packed([scales.brightness(law / white, 1) for law in laws])


def _faint_film(laws: Sequence[Tensor]) -> str:
    """Each on its own scale. A second square root lets the rest show beside a spike."""
    return _packed([scales.brightness(law.sqrt(), float(law.max().sqrt()) or 1) for law in laws])


def _points(law: Tensor, count: int, generator: torch.Generator | None = None) -> Tensor:
    cells = torch.multinomial(law.flatten(), count, replacement=True, generator=generator)
    return torch.stack([cells // SIDE, cells % SIDE], -1)


@job(lane="quick")
def lab_shapes(_: object, request: Letter) -> Iterator[Shapes]:
    yield {
        "roll": shapes.drawing(shapes.swiss_roll()),
        "board": shapes.drawing(shapes.chequerboard()),
        "moons": shapes.drawing(shapes.two_moons()),
        "letter": shapes.drawing(shapes.letter(request.letter)),
    }


@job(lane="matrices")
def lab_forward(_: object, request: Noising) -> Iterator[Forward]:
    law, times = shapes.law(request.drawing), range(T + 1)
    starts = _points(law, PATHS, torch.Generator().manual_seed(request.seed))
    for kind, p in corruptions(request.design).items():
        yield {
            "kind": kind,
            "states": p.num_states,
            "entropy": exact.entropy(law),
            "laws": _film([exact.forward(law, p, t) for t in times], law),
            "matrices": _packed([scales.levels(p.matrix(0, t), p.num_states) for t in times]),
            "paths": torch.stack([*p.trajectory(starts, times, d3pm.Streams(request.seed, kind))], 1).tolist(),
        }


def _reverse(law: Tensor, kind: Kind, diffusion: d3pm.Diffusion, steps: int) -> Reverse:
    found = exact.reverse(law, diffusion, steps, GRID)
    return {
        "kind": kind,
        "steps": steps,
        "times": [t for t, _ in found.laws],
        "laws": _film([each for _, each in found.laws], law),
        "kl": found.kl if math.isfinite(found.kl) else None,
        "bound": found.bound if math.isfinite(found.bound) else None,
    }


@cached(LRUCache(8 << 20, getsizeof=lambda message: len(message["laws"]) + 4096), lock=threading.Lock())
def _ideal_reverse(drawing: str, kind: Kind, design: Design, steps: int) -> Reverse:
    law = shapes.law(drawing)
    return _reverse(law, kind, exact.ideal(law, corruptions(design)[kind]), steps)


@job(lane="matrices")
def lab_reverse(_: object, request: Denoising) -> Iterator[Reverse]:
    """For every number of steps, and first for the one that is on show."""
    law, diffusions = shapes.law(request.drawing), request.diffusions()
    for steps in sorted(get_args(Steps), key=lambda steps: steps != request.steps):
        for kind, diffusion in diffusions.items():
            if request.weights is None:
                yield _ideal_reverse(request.drawing, kind, request.design, steps)
            else:
                yield _reverse(law, kind, diffusion, steps)


@job(lane="matrices")
def lab_cell(_: object, request: Picked) -> Iterator[Fates]:
    """A column with no mask has nothing to say of a masked cell."""
    law, cell, times = shapes.law(request.drawing), request.cell, range(T + 1)
    for kind, diffusion in request.diffusions().items():
        p = diffusion.corruption
        if max(cell) >= p.num_states:
            continue
        stops = d3pm.schedules.time_grid(p, T, request.steps, GRID)
        earlier = [next((s for s in stops if s < t), 0) for t in times]
        later = [min(t + AHEAD, T) for t in times]
        moves = [torch.outer(*diffusion.reverse(torch.tensor([cell]), earlier[t], t)[0]).detach() for t in times]
        yield {
            "kind": kind,
            "chances": [float(exact.forward(law, p, t)[cell]) for t in times],
            "later": later,
            "earlier": earlier,
            "origins": _faint_film([exact.given(law, p, cell, t, 0) for t in times]),
            "futures": _faint_film([exact.given(law, p, cell, t, later[t]) for t in times]),
            "moves": _faint_film(moves),
        }


@job()
def lab_train(_: object, request: GridRun) -> Iterator[GridProgress | None]:
    """One network learns all four corruptions at once."""
    law, network = shapes.law(request.drawing), networks.for_grid(request.weights)
    diffusions = {kind: network.diffusion(p) for kind, p in corruptions(request.design).items()}

    def loss() -> Tensor:
        x0 = _points(law, TIMES * POINTS).view(TIMES, POINTS, 2)
        return torch.stack([diffusion.loss(x0, request.ce_weight) for diffusion in diffusions.values()]).sum()

    for progress in learning.train(network, loss, request, PLAN):
        yield None
        if progress:
            reverses = []
            for kind, diffusion in diffusions.items():
                reverses.append(_reverse(law, kind, diffusion, request.steps))
                yield None
            yield {**progress, "entropy": exact.entropy(law), "reverses": reverses}
