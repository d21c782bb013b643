"""The ideal denoiser: the exact Bayes answer when the data are a finite set."""

from typing import Any, Literal

import torch
from torch import Tensor

from . import checks
from .corruptions import Corruption
from .diffusion import Diffusion
from .draws import precise, send

IMPOSSIBLE = -1e4  # stands for log 0, and its exponential is exactly 0


def ideal(
    data: Tensor, corruption: Corruption, weights: Any = None, form: Literal["joint", "mixture"] = "joint"
) -> Diffusion:
    """The best possible diffusion for `data` (N, ...) with probabilities `weights` (default: equal).

    A step that moves several positions at once can reach a state that no datum explains. The data that contradict it
    at the fewest positions then take over.
    """
    rows = checks.integers("data", data, 0, corruption.num_states - 1)
    if data.ndim < 2 or not data.numel():
        raise ValueError(f"data must be a non-empty batch, got shape {tuple(data.shape)}")
    weights = [1 / len(data)] * len(data) if weights is None else weights
    log_weights = checks.shape("weights", checks.distributions("weights", weights), (len(data),)).log()

    def denoiser(xt: Tensor, t: Tensor) -> Tensor:
        checks.shape("xt", xt, (len(xt), *data.shape[1:]))
        log_e = corruption.log_evidence(xt, t, precise(xt.device)).flatten(1, -2).clamp_min(IMPOSSIBLE)  # (B, D, K)
        parts = rows.flatten(1).T.to(xt.device).expand(len(xt), -1, -1).split(max(1, 2**22 // xt.numel()), -1)
        scores = torch.cat([log_e.gather(-1, part).sum(1) for part in parts], -1)
        chances = (scores + send(log_weights, xt.device, scores.dtype)).softmax(-1)  # (B, N)
        belief = torch.zeros_like(log_e)
        for part, chance in zip(parts, chances.split(parts[0].shape[-1], -1), strict=True):
            belief.scatter_add_(-1, part, chance[:, None].expand_as(part))
        # The joint form multiplies by the evidence itself, so it wants the belief without it.
        logits = belief.log() - (log_e.masked_fill(log_e == IMPOSSIBLE, 0) if form == "joint" else 0)
        return logits.clamp_min(IMPOSSIBLE).view(*xt.shape, -1)

    return Diffusion(denoiser, corruption, form, local_times=True, guard_mask=False)
