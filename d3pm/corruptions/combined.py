"""Corruptions made of others, step by step. They are dense: for a mask plus uniform noise, use `MaskUniform`."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import torch
from torch import Tensor

from .. import checks
from .base import Corruption
from .dense import Dense


class Combined(Dense):
    """If every part reaches its own prior, so does the whole: by a last step straight there, where it must."""

    def __init__(self, parts: Sequence[Corruption]) -> None:
        if not parts or not all(isinstance(part, Corruption) and part.shared for part in parts):
            raise ValueError("parts must be one or more corruptions that treat all positions alike")
        if len({(part.num_states, part.num_steps) for part in parts}) > 1:
            raise ValueError(f"parts must agree in their numbers of states and steps, got {list(parts)}")
        super().__init__(parts[0].num_states, parts[0].num_steps, complete=True)
        self.parts = tuple(parts)
        self.mask = next((part.mask for part in parts if part.mask is not None), None)

    def _steps(self, t: int) -> list[Tensor]:
        return [part.matrix(t - 1, t) for part in self.parts]

    @cached_property
    def _falls_short(self) -> bool:
        states = torch.arange(self.num_states)
        return super()._falls_short and all(part.prior_kl(states).max() < 1e-3 * math.log(2) for part in self.parts)


class Mixture(Combined):
    """Each step is that of one of the parts, picked with probabilities `weights` (default: equal)."""

    def __init__(self, parts: Sequence[Corruption], weights: Any = None) -> None:
        super().__init__(parts)
        weights = [1 / len(parts)] * len(parts) if weights is None else weights
        self.weights = checks.shape("weights", checks.distributions("weights", weights), (len(parts),))

    def step_matrix(self, t: int) -> Tensor:
        return torch.tensordot(self.weights, torch.stack(self._steps(t)), 1)


class Composition(Combined):
    """Each step is that of every part in turn."""

    def step_matrix(self, t: int) -> Tensor:
        return reduce(torch.matmul, self._steps(t))
