"""Autoregression as diffusion (section 4): absorbing noise with a time for each position."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import checks
from ..draws import send
from .resampling import Absorbing
from .tiles import Time


class Autoregressive(Absorbing):
    """Each step masks one position for certain, so the bound is the exact negative log-likelihood.

    `order` is the number of positions, generated left to right, or a permutation that lists them as generated.
    """

    shared = False
    grid = "linear"

    def __init__(self, num_states: int, order: int | Sequence[int] | Tensor, *, state: int | None = None) -> None:
        order = torch.arange(checks.integer("order", order, 1)) if isinstance(order, int) else torch.as_tensor(order)
        count = order.numel()
        if not count or not torch.equal(
            checks.integers("order", order.cpu(), 0, count).sort().values, torch.arange(count)
        ):
            raise ValueError("order must be a number of positions, or a permutation of them")
        super().__init__(num_states, [0.0] * (count - 1) + [1.0], state=state, mask=True)
        self._masked_at = count - order.cpu().argsort()

    def _times(self, s: Time, t: Time, x: Tensor) -> tuple[Tensor, Tensor]:
        """A position's own clock stands at 0 until its turn, and at T from then on."""
        if math.prod(x.shape[1:]) != self.num_steps:
            raise ValueError(f"x must have {self.num_steps} positions a row, got shape {tuple(x.shape)}")
        s, t = super()._times(s, t, x)
        turns = send(self._masked_at, t.device).repeat(len(x)).view(len(t), -1)
        return (s[:, None] >= turns).flatten() * self.num_steps, (t[:, None] >= turns).flatten() * self.num_steps

    def matrix(self, s: Time, t: Time) -> Tensor:
        """One matrix for each position: (D, K, K)."""
        return self.transition(torch.arange(self.num_states)[:, None].expand(-1, self.num_steps), s, t).transpose(0, 1)

    def _information(self, t: Tensor, source: Tensor) -> Tensor:
        return super()._information(torch.zeros_like(t), source) * (self.num_steps - int(t)) / self.num_steps
