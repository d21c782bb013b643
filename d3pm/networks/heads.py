"""Output heads: from a network's few numbers a position to logits over K ordered states."""

import torch
import torch.nn.functional as F
from torch import Tensor


def logistic_mixture(output: Tensor, num_states: int) -> Tensor:
    """A mixture of discretised logistics on [-1, 1] whose end bins take the tails. (..., 3M) -> (..., K).

    `output` holds M weights, M means and M log-scales. An inner bin of half-width h whose centre lies z scales
    from the mean has mass sinh(h) / (cosh(h) + cosh(z)): one exponential, and no difference of near-equal numbers.
    """
    weight, mean, log_scale = output[..., None].chunk(3, -2)
    weight, sharpness = weight.softmax(-2), torch.exp(2 - log_scale.clamp(-5, 5))
    half = (sharpness / (num_states - 1)).clamp_max(20)
    centres = torch.linspace(-1, 1, num_states, dtype=output.dtype, device=output.device)
    top, base = 2 * weight * half.sinh(), 2 * half.cosh()
    inner = None
    for m in range(weight.shape[-2]):  # one K-wide temporary at a time
        grown = ((centres - mean[..., m, :]) * sharpness[..., m, :]).clamp(-40, 40).exp()
        mass = top[..., m, :] / (base[..., m, :] + grown + 1 / grown)
        inner = mass if inner is None else inner + mass
    first = (weight * torch.sigmoid(((-1 - mean) * sharpness + half).clamp_min(-40))).sum(-2)
    last = (weight * torch.sigmoid(((mean - 1) * sharpness + half).clamp_min(-40))).sum(-2)
    assert inner is not None
    return torch.where(centres == -1, first, torch.where(centres == 1, last, inner)).log()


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
