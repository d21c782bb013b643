"""Samplers: each maps the belief about x_0, (B, ..., K), and the step to take to the next state, (B, ...)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import checks
from ..corruptions import Corruption
from ..corruptions.tiles import along_rows
from ..draws import Drawn, Streams

MASKED = (
    -2
)  # in a sampler's answer, a position that is absorbed; the absorbing state itself may be a grey that data holds
RANK_NOISE = 2  # its weight against the ranks themselves, when half of the masks are left


@dataclass(frozen=True)
class Step:
    """From the states `x` at time `t` to time `s`."""

    corruption: Corruption
    x: Tensor
    t: int
    s: int
    evidence_time: int  # t; or the first time, where positions are settled in an order of their own
    free: Tensor  # False at known positions and padding, which stay as they are whatever a sampler says
    masked: Tensor  # True at the free positions that are absorbed
    u: Tensor  # a uniform number in (0, 1] for each position, to decide whether it moves
    v: Tensor  # and another, which `draw` uses
    generator: Streams  # for any more
    drawing: Callable[[Tensor, "Step"], Tensor]

    def draw(self, belief: Tensor) -> Tensor:
        """A draw of x_0 from the belief, under the temperature, top-p, spread and reward that were asked for."""
        return self.drawing(belief, self)


Sampler = Callable[[Tensor, Step], Tensor]
Order = Callable[[Tensor, Step], Tensor]  # a score for each position; the highest is settled first


def ancestral(belief: Tensor, step: Step) -> Tensor:
    """Equation 4: draw x_0 from the belief, and then x_s from the posterior q(x_s | x_t, x_0)."""
    x0 = step.draw(belief)
    return step.corruption.bridge(x0, step.x, step.s, step.t, Drawn(step.u))


def by_schedule(belief: Tensor, step: Step, *, order: Order, remask: float) -> Tensor:
    """Settle as many masks as the schedule would by chance, but the first in `order`.

    With `remask`, this is ReMDM (Wang et al., 2025). A share sigma of the settled positions is masked again, and so
    many more masks are settled that the visible share at s is abar_s all the same.
    """
    abar_s, abar_t = step.corruption.survival(step.s), step.corruption.survival(step.t)
    sigma = min(remask, (1 - abar_s) / abar_t) if abar_t else 0
    chance = (abar_s - (1 - sigma) * abar_t) / (1 - abar_t) if abar_t < 1 else 1
    count = _count(step.masked & (step.u <= chance))
    settled = _first(order(belief, step), step.masked, count)
    return _settle(belief, step, settled).masked_fill(~step.masked & (step.u <= sigma), MASKED)


def by_count(belief: Tensor, step: Step, *, order: Order, count: Tensor, block: int | None) -> Tensor:
    """Settle the first `count` (B,) masks in `order`."""
    return _settle(belief, step, _first(order(belief, step), _in_first_block(step.masked, block), count))


def by_threshold(belief: Tensor, step: Step, *, order: Order, threshold: float, block: int | None) -> Tensor:
    """Settle every mask whose likeliest state has at least this chance. Where there is none, settle the first."""
    eligible = _in_first_block(step.masked, block)
    sure = eligible & (belief.amax(-1) >= threshold)
    return _settle(belief, step, sure | _first(order(belief, step), eligible, (_count(sure) == 0).long()))


def _settle(belief: Tensor, step: Step, settled: Tensor) -> Tensor:
    return torch.where(settled, step.draw(belief), step.x.masked_fill(step.masked, MASKED))


def _count(flags: Tensor) -> Tensor:
    return flags.reshape(len(flags), -1).sum(1)


def _first(scores: Tensor, eligible: Tensor, count: Tensor) -> Tensor:
    """In each row, the `count` eligible positions that score highest. Of equals, the earlier comes first."""
    scores = scores.nan_to_num().masked_fill(~eligible, -math.inf)
    return eligible & (_ranks(scores) < along_rows(count, eligible))


def _ranks(scores: Tensor) -> Tensor:
    """0 for each row's highest score, 1 for its next, and so on."""
    return scores.reshape(len(scores), -1).argsort(descending=True, stable=True).argsort().view(scores.shape)


def _in_first_block(masked: Tensor, block: int | None) -> Tensor:
    """The masks of each row's leftmost block that still has any."""
    if block is None:
        return masked
    flat = masked.reshape(len(masked), -1)
    blocks = torch.arange(flat.shape[1], device=masked.device) // block
    return (flat & (blocks == blocks[flat.int().argmax(1), None])).view(masked.shape)


# An order never looks at the x_0 that was drawn. Settling the likeliest draws first would favour likely states, and
# turn a picture into its background.


def _margin(belief: Tensor, step: Step) -> Tensor:
    best, second = belief.topk(2).values.unbind(-1)
    return best - second


def _left_to_right(belief: Tensor, step: Step) -> Tensor:
    return -torch.arange(step.x[0].numel(), dtype=step.u.dtype, device=step.x.device).view(step.x.shape[1:])


ORDERS: dict[str, Order] = {
    "random": lambda belief, step: -step.u,
    "confidence": lambda belief, step: belief.amax(-1),
    "margin": _margin,
    "entropy": lambda belief, step: torch.xlogy(belief, belief).sum(-1),  # the lowest first
    "left-to-right": _left_to_right,
}
BY_CERTAINTY = ("confidence", "margin", "entropy")


def own_order(score: Callable[[Tensor], Tensor]) -> Order:
    """A user's function of the belief."""

    def order(belief: Tensor, step: Step) -> Tensor:
        scores = torch.as_tensor(score(belief), device=belief.device).to(step.u.dtype)
        if scores.shape not in (step.x.shape[1:], (1, *step.x.shape[1:])):
            checks.shape("the scores that order gives", scores, step.x.shape)
        return scores

    return order


def with_rank_noise(order: Order, noise: Tensor) -> Order:
    """As in MaskGIT (Chang et al., 2022): ranks are jumbled by fixed uniform `noise`, less so as masks run out.

    The surest positions of a picture are all its background. Without the noise, the object would be left to the last
    few steps, in which its pixels are drawn apart from one another.
    """

    def noisy(belief: Tensor, step: Step) -> Tensor:
        masks, free = (along_rows(_count(each).clamp_min(1), step.x) for each in (step.masked, step.free))
        rank = _ranks(order(belief, step).masked_fill(~step.masked, -math.inf)) / masks
        return RANK_NOISE * masks / (free - masks + 1) * noise - rank

    return noisy
