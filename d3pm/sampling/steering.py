"""Ways to steer the draw of x_0: temperature, top-p and spread, a reward, and the states that a position may end in."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import checks
from ..corruptions.jump import pick
from ..corruptions.tiles import cut, exactly
from ..draws import Source, categorical, uniform


def draw(belief: Tensor, u: Tensor, temperature: float, top_p: float) -> Tensor:
    """A state for each uniform number in u."""
    if temperature < 1e-30:
        return belief.argmax(-1)
    if temperature == top_p == 1:
        return categorical(belief, u)
    tiles = cut(belief.shape[-1], belief.flatten(0, -2), u.flatten())
    return torch.cat([categorical(_shaped(tile, temperature, top_p), own) for tile, own in tiles]).view(u.shape)


def _shaped(weights: Tensor, temperature: float, top_p: float) -> Tensor:
    """Raised to the power 1 / temperature. Then only the likeliest that hold top_p of it are kept, and any that tie."""
    if temperature != 1:
        weights = (weights / weights.amax(-1, keepdim=True)).log_().div_(temperature).exp_()
    if top_p == 1:
        return weights
    # NumPy's sort is vectorised, and ten times quicker.
    ranked = torch.from_numpy(np.sort(weights.numpy())) if weights.is_cpu else weights.sort().values
    running = ranked.cumsum(-1)
    dropped = torch.searchsorted(running, running[..., -1:] * (1 - top_p), right=True)
    return weights * (weights >= ranked.gather(-1, dropped.clamp_max_(weights.shape[-1] - 1)))


def mean_level(belief: Tensor) -> Tensor:
    with exactly(belief):
        return belief @ torch.arange(belief.shape[-1], dtype=belief.dtype, device=belief.device)


def narrowed(x0: Tensor, belief: Tensor, spread: float, xt: Tensor, spiked: bool) -> Tensor:
    """mean + spread (x_0 - mean), unless the belief rules that state out.

    If the evidence is `spiked`, the belief in x_t is the chance that the position is clean. A draw of x_t then stays,
    and the mean is that of the other states.
    """
    mean = mean_level(belief)
    if spiked:
        clean = pick(belief, xt)
        mean = (mean - clean * xt) / (1 - clean).clamp_min(1e-6)
    near = mean.lerp(x0.to(mean.dtype), spread).round().long().clamp(0, belief.shape[-1] - 1)
    moves = pick(belief, near) > 0
    if spiked:
        moves &= x0 != xt
    return near.where(moves, x0)


def weighed(candidates: list[Tensor], reward: Callable[[Tensor], Tensor], generator: Source) -> Tensor:
    """For each row, one of the candidates for x_0, with a chance in proportion to exp(reward).

    With many candidates, that is a draw from the belief times exp(reward).
    """
    rewards = [torch.as_tensor(reward(x0)).to("cpu", torch.float64) for x0 in candidates]
    scores = torch.stack([checks.shape("what reward gives", each, (len(candidates[0]),)) for each in rewards], 1)
    if scores.isnan().any():
        raise ValueError("reward gave NaN")
    chosen = categorical(scores.nan_to_num().softmax(1), uniform(scores[:, 0], generator))
    return torch.stack(candidates, 1)[torch.arange(len(chosen)), chosen]


def permitted(allowed: Tensor | None, banned: Any, x: Tensor, size: int, mask: int | None) -> Tensor | None:
    """`allowed` less the `banned` states and the mask, over all `size` states: (size,), or else (*x.shape, size)."""
    banned = [] if banned is None else list(banned) if isinstance(banned, Iterable) else [banned]
    if allowed is None and not banned:
        return None
    states = torch.ones(size, dtype=torch.bool)
    if banned:
        states[checks.integers("banned", torch.tensor(banned), 0, size - 1)] = False
    if mask is not None:
        states[mask] = False
    if allowed is None:
        return states.to(x.device)
    whole = with_mask(allowed, mask, False) if mask is not None and allowed.shape[-1] == size - 1 else allowed
    try:
        whole.expand(*x.shape, size)
    except RuntimeError:
        clean = size if mask is None else size - 1
        raise ValueError(f"allowed must broadcast to {(*x.shape, clean)}, got {tuple(allowed.shape)}") from None
    whole = whole.to(x.device) & states.to(x.device)
    return whole if whole.ndim == 1 else whole.expand(*x.shape, size)


def with_mask(values: Tensor, mask: int, fill: float = -math.inf) -> Tensor:
    """Values for the clean states, with one for the mask put in its place."""
    return torch.cat([values[..., :mask], values.new_full((*values.shape[:-1], 1), fill), values[..., mask:]], -1)
