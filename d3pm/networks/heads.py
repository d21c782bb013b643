"""Output heads: from a network's few numbers a position to logits over K ordered states."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..corruptions.tiles import CPU_TILE
from ..kernels import log_


def logistic_mixture(output: Tensor, num_states: int, states: Tensor | None = None) -> Tensor:
    """A mixture of discretised logistics on [-1, 1] whose end bins take the tails. (..., 3M) -> (..., K).

    `output` holds M weights, M means and M log-scales. An inner bin of half-width h whose centre lies z scales
    from the mean has mass sinh(h) / (cosh(h) + cosh(z)): one exponential, and no difference of near-equal numbers.
    The logits are normalised, so those of a few `states` (..., n) can be had without the rest.
    """
    rows = max(1, CPU_TILE // num_states)
    plain = output.requires_grad or torch.compiler.is_compiling()
    if states is None and output.is_cpu and not plain and output[..., 0].numel() > rows:
        flat, logits = output.flatten(0, -2), output.new_empty(*output.shape[:-1], num_states)
        for piece, target in zip(flat.split(rows), logits.view(-1, num_states).split(rows), strict=True):
            target.copy_(logistic_mixture(piece, num_states))  # in pieces that stay in the cache
        return logits
    weight, mean, log_scale = output[..., None].chunk(3, -2)
    weight, sharpness = weight.softmax(-2), torch.exp(2 - log_scale.clamp(-5, 5))
    half = (sharpness / (num_states - 1)).clamp_max(20)
    centres = torch.linspace(-1, 1, num_states, dtype=output.dtype, device=output.device)
    centres = centres if states is None else centres[states]
    top, base = 2 * weight * half.sinh(), 2 * half.cosh()
    octaves, limit = sharpness / math.log(2), 40 / math.log(2)  # exp2 takes half the time of exp
    mass, one = output.new_zeros(*output.shape[:-1], centres.shape[-1]), output.new_ones(())
    for m in range(weight.shape[-2]):  # one at a time and in place, since K-wide temporaries are most of the cost
        grown = (centres - mean[..., m, :]).mul_(octaves[..., m, :]).clamp_(-limit, limit).exp2_()
        mass.addcdiv_(top[..., m, :], torch.addcdiv(grown, one, grown).add_(base[..., m, :]))
    for end, beyond in ((0, -1 - mean), (num_states - 1, mean - 1)):
        tail = (weight * torch.sigmoid((beyond * sharpness + half).clamp_min(-40))).sum(-2)
        if states is None:
            mass[..., end, None] = tail
        else:
            mass = mass.where(states != end, tail)
    return log_(mass)


class MixtureHead:
    """For a network whose head is a mixture of logistics over `size` levels."""

    size: int

    def mixture(self, hidden: Tensor) -> Tensor:
        return hidden

    def logits(self, hidden: Tensor, states: Tensor | None = None) -> Tensor:
        """log r itself: at every level, or at just these `states` (..., n)."""
        return logistic_mixture(self.mixture(hidden), self.size, states)


def direct_logits(output: Tensor, xt: Tensor) -> Tensor:
    """The paper's direct head: output + onehot(x_t). (..., K), (...) -> (..., K)."""
    return output.scatter_add(-1, xt[..., None], torch.ones_like(output[..., :1]))


def truncated_logistic(output: Tensor, xt: Tensor, num_states: int) -> Tensor:
    """The paper's logistic head (appendix A.8), whose tails are dropped. (..., 2), (...) -> (..., K).

    `output` holds the mean's offset from x_t before a tanh, and the log-scale plus 2.
    """
    offset, log_scale = output.to(torch.promote_types(output.dtype, torch.float32)).split(1, -1)
    centres = torch.linspace(-1, 1, num_states, dtype=offset.dtype, device=offset.device)
    sharpness = torch.exp(2 - log_scale)
    z, half = (centres - torch.tanh(offset + centres[xt, None])) * sharpness, sharpness / (num_states - 1)
    return F.logsigmoid(z + half) + F.logsigmoid(half - z)
