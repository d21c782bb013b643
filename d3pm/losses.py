"""Pieces of training losses, in nats a position. The bound's own term is `Corruption.kl`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks
from .draws import Source, uniform


def cross_entropy(logits: Tensor, x0: Tensor) -> Tensor:
    """-log r[x_0]. (B, ..., K), (B, ...) -> (B, ...)."""
    checks.shape("x0", x0, logits.shape[:-1])
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return F.cross_entropy(logits.flatten(0, -2), x0.flatten().long(), reduction="none").view(x0.shape)


def belief_cross_entropy(logits: Tensor, log_evidence: Tensor, x0: Tensor) -> Tensor:
    """-log of the belief r e, normalised, at x_0. The logits may cover just the first, clean states.

    Its optimum is the joint form's. That of the paper's cross-entropy on r alone counts x_t twice.
    """
    return cross_entropy(logits + log_evidence[..., : logits.shape[-1]], x0)


def spiked_cross_entropy(log_r: Tensor, peak: Tensor, same: Tensor, size: int) -> Tensor:
    """`belief_cross_entropy` in O(1) a position, where the normalised evidence is `peak` at x_t and flat elsewhere.

    `log_r` (..., 2) is normalised, and taken at x_0 and at x_t. `same` is where those two are equal.
    """
    floor = ((1 - peak) / (size - 1)).clamp_min(1e-30)
    total = torch.addcmul(floor, peak - floor, log_r[..., 1].exp())
    return total.log() - log_r[..., 0] - peak.where(same, floor).log()


def average(nats: Tensor, valid: Tensor | None = None) -> Tensor:
    """The mean over valid positions; 0 if there are none."""
    if valid is None:
        return nats.mean()
    valid = checks.mask("valid", valid, nats)
    return nats.masked_fill(~valid, 0).sum() / valid.sum().clamp_min(1)


def stratified(count: int, generator: Source = None) -> Tensor:
    """One number from each of `count` equal parts of (0, 1], in random order, on the CPU."""
    offset, order = uniform(torch.empty(count, 2), generator).unbind(1)
    return (order.argsort() + offset) / count


def stratified_times(count: int, steps: int, generator: Source = None) -> Tensor:
    """Times in 1..T, each uniform, that together cover the range evenly. On the CPU, where tables are looked up."""
    return (stratified(count, generator) * steps).ceil().long()
