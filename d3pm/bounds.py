"""The variational bound of equation 1, with its three terms and a standard error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks, plots, schedules
from .corruptions import Corruption
from .denoisers import Condition
from .draws import Streams, categorical, uniform

REPEATS = 8  # of a lone datum, whose standard error can only come from the draws
EVENLY = 0.3  # the share of the draws that fall evenly on the steps

Term = Callable[[Tensor, Tensor, Tensor, Condition], Tensor]  # x_0, s, t -> that step's KL in nats at each position


@dataclass(frozen=True)
class Bound:
    """In bits a position. `total` = `prior` (L_T) + `diffusion` (the sum of L_{t-1}) + `reconstruction` (L_0)."""

    total: float
    prior: float
    diffusion: float
    reconstruction: float
    stderr: float  # over the data and the draws; for a single datum, over the draws
    each: Tensor = field(repr=False, compare=False)  # (B,): the bits of each whole datum
    times: Tensor = field(repr=False, compare=False)  # (n,), rising: the time that each step of the grid starts from
    # (n,): those steps' terms, L_0 first, which sum to `total` less `prior`. With fewer draws than steps each is a
    # noisy but unbiased estimate, and 0 where no draw fell.
    terms: Tensor = field(repr=False, compare=False)

    def __float__(self) -> float:
        return self.total

    def __str__(self) -> str:
        return (
            f"{self.total:.3f} ± {self.stderr:.3f} bits (prior {self.prior:.3f}, "
            f"diffusion {self.diffusion:.3f}, reconstruction {self.reconstruction:.3f})"
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """In Jupyter: the terms against t, under the sums."""
        return plots.terms(self).update_layout(title=str(self), showlegend=False)._repr_mimebundle_()


def estimate(
    p: Corruption,
    term: Term,
    x0: Tensor,
    condition: Condition,
    times: list[int],
    generator: Streams,
    *,
    draws: int,
    batch_size: int,
    trim: bool,
) -> Bound:
    """L_T, plus L_0, plus a weighted sample of the terms between. `trim` batches rows by length, and cuts padding."""
    scored = torch.ones_like(x0, dtype=torch.bool) if condition.scored is None else condition.scored
    if not scored.any():
        raise ValueError("x0 has no position to score")
    data = torch.arange(len(x0)) if len(x0) > 1 else torch.zeros(REPEATS, dtype=torch.long)
    grid = torch.tensor(times[::-1])
    ends, weights = _chosen_steps(p, grid, len(data), checks.integer("draws", draws, 1), generator)
    lengths = checks.lengths(condition.valid)[data] if trim and condition.valid is not None else None
    order = torch.arange(len(data)) if lengths is None else lengths.argsort(stable=True)
    parts = []
    for rows in order.split(checks.integer("batch_size", batch_size, 1)):
        part = partial(_part, rows=data[rows], width=None if lengths is None else int(lengths[rows].max()))
        x, given, counted = part(x0), condition.map(part), part(scored)
        nats = [p.prior_kl(x), *(term(x, grid[end - 1], grid[end], given) for end in ends[rows].T)]
        sums = [each.masked_fill(~counted, 0).reshape(len(x), -1).sum(1) for each in nats]
        parts.append(torch.stack(sums, 1).cpu().double())
    bits = torch.cat(parts)[order.argsort()] / math.log(2)
    sizes = scored.reshape(len(x0), -1).sum(1).cpu()[data]
    return _summed(bits[:, 0], bits[:, 1:] * weights, ends, grid, sizes, len(x0))


def _summed(prior: Tensor, steps: Tensor, ends: Tensor, grid: Tensor, sizes: Tensor, count: int) -> Bound:
    """From each row's L_T and its weighted terms at the steps that end at grid[ends], in bits; and its scored size."""
    each = prior + steps.sum(1)
    total = each.sum() / sizes.sum()
    stderr = (each - total * sizes).std() / sizes.double().mean() / math.sqrt(len(each)) if total.isfinite() else 0
    terms = (ends - 1).flatten().bincount(steps.flatten(), len(grid) - 1) / sizes.sum()
    return Bound(
        total=float(total),
        prior=float(prior.sum() / sizes.sum()),
        diffusion=float(terms[1:].sum()),
        reconstruction=float(terms[0]),
        stderr=float(stderr),
        each=each.view(count, -1).mean(1),
        times=grid[1:],
        terms=terms,
    )


def _part(values: Tensor, rows: Tensor, width: int | None) -> Tensor:
    return values[rows] if width is None or values.ndim < 2 else values[rows, :width]


def _chosen_steps(p: Corruption, grid: Tensor, count: int, draws: int, generator: Streams) -> tuple[Tensor, Tensor]:
    """For each datum, the upper ends of the steps to score, the last step first, and their weights.

    Steps are drawn mostly where information is lost, since that is where the bound has its mass.
    """
    middle = len(grid) - 2
    if middle <= draws:
        return torch.arange(1, middle + 2).expand(count, -1), torch.ones(count, middle + 1)
    lost = torch.from_numpy(-np.diff(np.interp(grid[1:].numpy(), *schedules.information_curve(p))))
    chance = (1 - EVENLY) * lost + EVENLY / middle
    chance /= chance.sum()
    chosen = categorical(chance, (torch.arange(draws) + uniform(torch.empty(count, draws), generator)) / draws)
    return F.pad(chosen + 2, (1, 0), value=1), F.pad(1 / (draws * chance[chosen]), (1, 0), value=1)
