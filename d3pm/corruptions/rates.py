"""Qbar_t = exp(c_t R) for a rate matrix R (appendix A.4.2)."""

import math
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import checks, schedules
from .base import DEFAULT_STEPS, chosen_betas, padded_marginal
from .dense import Dense, stationary
from .jump import flush, normalise


def chosen_exponents(betas: Any, exponents: Any, steps: int | None) -> Tensor | None:
    """c_1..c_T from whichever of the two the user gave."""
    if betas is not None and exponents is not None:
        raise ValueError("give betas or exponents, not both")
    if betas is not None:
        return -torch.log1p(-chosen_betas(betas, steps, schedules.inverse)).cumsum(0)
    if exponents is None:
        return None
    exponents = checks.floats("exponents", exponents, 1)
    if exponents[0] < 0 or (exponents[1:] < exponents[:-1]).any():
        raise ValueError("exponents must be non-negative and never fall")
    if steps not in (None, len(exponents)):
        raise ValueError(f"steps is {steps}, but there are {len(exponents)} exponents")
    return exponents


class RateMatrix(Dense):
    """Q_t = exp(alpha_t R), given betas (beta_t = 1 - exp(-alpha_t)) or the cumulative `exponents` c_t.

    The default is the mutual-information schedule for `marginal`. An infinite exponent is a step to the prior.
    """

    grid = "cosine"

    def __init__(
        self, rate: Any, betas: Any = None, *, exponents: Any = None, marginal: Any = None, steps: int | None = None
    ) -> None:
        self.rate = checks.rate_matrix(rate)
        chosen = chosen_exponents(betas, exponents, steps)
        if chosen is None:
            source = padded_marginal(marginal, len(self.rate))
            chosen = schedules.mutual_information_exponents(
                DEFAULT_STEPS if steps is None else steps, source, self.rate
            )
        super().__init__(len(self.rate), len(chosen))
        self.exponents = F.pad(chosen, (1, 0))

    @cached_property
    def prior(self) -> Tensor:
        return stationary(torch.eye(self.num_states) + self.rate / self.rate.abs().max())

    def step_matrix(self, t: int) -> Tensor:
        return self._span(t - 1, t)

    def _span(self, s: int, t: int) -> Tensor:
        if s < t and math.isinf(self.exponents[t]):
            return self.prior.expand(self.num_states, -1)
        elapsed = self.exponents[t] - self.exponents[s] if s < t else 0
        return normalise(flush(torch.linalg.matrix_exp(elapsed * self.rate)))
