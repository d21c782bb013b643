"""The variational bound of equation 1, with its three terms and a standard error."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from . import checks, schedules
from .corruptions import Corruption
from .corruptions.tiles import cut
from .draws import Streams, categorical, precise, uniform

if TYPE_CHECKING:
    from .diffusion import Diffusion


@dataclass(frozen=True)
class Bound:
    """In bits a position. `total` = `prior` (L_T) + `diffusion` (the sum of L_{t-1}) + `reconstruction` (L_0)."""

    total: float
    prior: float
    diffusion: float
    reconstruction: float
    stderr: float  # over the data and the draws; for a single datum, over the draws
    each: Tensor = field(repr=False, compare=False)  # (B,): the bits of each whole datum

    def __float__(self) -> float:
        return self.total

    def __str__(self) -> str:
        return (
            f"{self.total:.3f} ± {self.stderr:.3f} bits (prior {self.prior:.3f}, "
            f"diffusion {self.diffusion:.3f}, reconstruction {self.reconstruction:.3f})"
        )


@torch.no_grad()
def estimate(
    diffusion: "Diffusion",
    x0: Tensor,
    times: list[int],
    draws: int,
    valid: Tensor | None,
    context: dict[str, Tensor],
    batch_size: int,
    streams: Streams,
) -> Bound:
    p = diffusion.corruption
    valid = torch.ones_like(x0, dtype=torch.bool) if valid is None else checks.mask("valid", valid, x0)
    if not valid.any():
        raise ValueError("x0 has no position to score")
    checks.integer("draws", draws, 1)
    # One datum is scored several times over, since its error can only come from the draws.
    data = torch.arange(len(x0)) if len(x0) > 1 else torch.zeros(8, dtype=torch.long)
    grid = torch.tensor(times[::-1])
    ends, weights = _chosen_steps(p, grid, len(data), draws, streams)
    parts = []
    sizes = valid.reshape(len(x0), -1).sum(1).cpu()[data]
    order = sizes.argsort(stable=True) if diffusion.ragged else torch.arange(len(data))
    for rows in order.split(checks.integer("batch_size", batch_size, 1)):
        part = (data[rows], slice(int(sizes[rows].max()))) if diffusion.ragged else (data[rows],)
        x, inside = x0[part], valid[part]
        given = {name: value[part[: value.ndim]] for name, value in context.items()}
        terms = [p.prior_kl(x)]
        for end in ends[rows].T:
            s, t = grid[end - 1], grid[end]
            xt = p.corrupt(x, t, streams)
            tiles = cut(x[0].numel() * p.num_states, diffusion.predict(xt, t, given), x, xt, s, t)
            terms.append(torch.cat([_term(diffusion, *tile) for tile in tiles]))
        sums = [term.masked_fill(~inside, 0).reshape(len(x), -1).sum(1) for term in terms]
        parts.append(torch.stack(sums, 1).cpu().double())
    bits = torch.cat(parts)[order.argsort()] / math.log(2)
    prior, last, middle = bits[:, 0], bits[:, 1], (bits[:, 2:] * weights).sum(1)
    each = prior + middle + last
    total = each.sum() / sizes.sum()
    stderr = (each - total * sizes).std() / sizes.double().mean() / math.sqrt(len(data)) if total.isfinite() else 0
    first, second, third = (float(term.sum() / sizes.sum()) for term in (prior, middle, last))
    return Bound(float(total), first, second, third, float(stderr), each.view(len(x0), -1).mean(1))


def _term(diffusion: "Diffusion", logits: Tensor, x0: Tensor, xt: Tensor, s: Tensor, t: Tensor) -> Tensor:
    """A few rows at a time, since a whole batch of logits in float64 would be far from the cache."""
    return diffusion.corruption.kl(diffusion.joint(logits.to(precise(xt.device)), xt, t), x0, xt, s, t)


def _chosen_steps(p: Corruption, grid: Tensor, count: int, draws: int, streams: Streams) -> tuple[Tensor, Tensor]:
    """For each datum, the upper ends of the steps to score, the last step first, and the weights of the others.

    Steps are drawn mostly where information is lost, since that is where the bound has its mass.
    """
    middle = len(grid) - 2
    if middle <= draws:
        return torch.arange(1, middle + 2).expand(count, -1), torch.ones(count, middle)
    lost = torch.from_numpy(-np.diff(np.interp(grid[1:].numpy(), *schedules.information_curve(p))))
    chance = 0.7 * lost + 0.3 / middle
    chance /= chance.sum()
    chosen = categorical(chance, (torch.arange(draws) + uniform(torch.empty(count, draws), streams)) / draws)
    return torch.cat([torch.ones(count, 1, dtype=torch.long), chosen + 2], 1), 1 / (draws * chance[chosen])
