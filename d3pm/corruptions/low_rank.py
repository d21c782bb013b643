"""Q_t = (1 - beta_t) I + beta_t A for any transition matrix A (appendix A.4.1)."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from .. import checks, schedules
from ..draws import send
from .base import Corruption, chosen_betas
from .dense import Dense, limit
from .jump import Jump
from .products import product


class FactoredJump(Jump):
    """keep I + left core right, with `keep` (G, 1, 1) and `core` (G, r, r)."""

    def __init__(self, like: Tensor, *factors: Tensor) -> None:
        self.keep, self.left, self.core, self.right = (send(each, like.device, like.dtype) for each in factors)
        super().__init__(len(self.left), like)

    def push(self, r: Tensor) -> Tensor:
        return self.keep * r + r @ self.left @ self.core @ self.right

    def pull(self, v: Tensor) -> Tensor:
        return self.keep * v + v @ self.right.T @ self.core.mT @ self.left.T


class _Whole(Dense):
    def __init__(self, matrix: Tensor, betas: Tensor, complete: bool) -> None:
        super().__init__(checks.square("transitions", matrix), len(betas), complete=complete)
        self._matrix, self._betas = matrix, betas

    def step_matrix(self, t: int) -> Tensor:
        return torch.eye(self.num_states, dtype=torch.float64).lerp(self._matrix, self._betas[t - 1])

    @cached_property
    def prior(self) -> Tensor:
        return limit(self._matrix).mean(0)


class LowRank(Corruption):
    """`transitions` is A, (K, K). With `right` it is a factor: A = transitions (K, r) @ right (r, K).

    Rows of each sum to 1. Given factors, nothing of size K x K is built. The default schedule is 1/(T - t + 1),
    ending with a step to the prior.
    """

    def __init__(self, transitions: Any, betas: Any = None, *, right: Any = None, steps: int | None = None) -> None:
        self._left = checks.distributions("transitions", transitions, 2)
        self.betas, self._complete = chosen_betas(betas, steps, schedules.inverse), betas is None
        super().__init__(len(self._left), len(self.betas))
        self._whole = _Whole(self._left, self.betas, self._complete) if right is None else None
        if right is not None:
            self._right = checks.shape("right", checks.distributions("right", right, 2), self._left.T.shape)
            self._inner, self._key = self._right @ self._left, object()

    @cached_property
    def prior(self) -> Tensor:
        return self._whole.prior if self._whole else self._hub @ self._right

    @cached_property
    def _hub(self) -> Tensor:
        """The prior, as weights of the rows of `right`."""
        return self._left.mean(0) @ limit(self._inner)

    def _block(self, t: int) -> Tensor:
        """b I + left C right multiplies as [[b I, C], [0, b I + right left C]] does, which is only 2r x 2r."""
        eye, beta = torch.eye(len(self._inner), dtype=torch.float64), self.betas[t - 1]
        core = self._hub.expand_as(eye) if self._complete and t == self.num_steps else beta * eye
        keep = (1 - beta) * eye
        return torch.cat([torch.cat([keep, core], 1), torch.cat([0 * eye, keep + self._inner @ core], 1)])

    def _jump(self, s: Tensor, t: Tensor, like: Tensor) -> Jump:
        if self._whole:
            return self._whole._jump(s, t, like)
        rank = len(self._inner)
        still = torch.eye(2 * rank, dtype=torch.float64)
        spans = zip(s.tolist(), t.tolist(), strict=True)
        blocks = torch.stack([product(self._key, self._block, a, b) if a < b else still for a, b in spans])
        return FactoredJump(like, blocks[:, :1, :1], self._left, blocks[:, :rank, rank:], self._right)
