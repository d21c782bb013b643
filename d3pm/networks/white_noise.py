"""Any evidence about a picture, restated as what a Gaussian diffusion model reads: y = x_0 + sigma n, for white n.

A small network's r, with mean m and variance tau, is the prediction from the other positions. Its belief has mean b and
variance v. If the evidence were y, then b - m = rho (y - m) with rho = tau / (tau + sigma^2), and over a picture

    rho = mean (b - m)^2 / mean tau = 1 - mean v / mean tau.

Solving those for y and sigma makes sense for any other evidence too. Levels run from -1 to 1, and pictures are
(B, C, H, W).
"""

from typing import NamedTuple

import torch
from torch import Tensor

PICTURE = (1, 2, 3)  # its dimensions
SIGMAS = (0.004, 150.0)  # half a level, and pure noise


class Moments(NamedTuple):
    mean: Tensor
    variance: Tensor


def moments(weights: Tensor) -> Moments:
    """Of the law that has these weights on even levels, at each position. (B, H, W, C, K) -> (B, C, H, W)."""
    size = weights.shape[-1]
    levels = torch.linspace(-1, 1, size, device=weights.device)
    sums = (weights @ torch.stack([levels**0, levels, levels**2], 1)).permute(4, 0, 3, 1, 2)
    mean, square = sums[1:] / sums[0].clamp_min(1e-36)
    return Moments(mean, (square - mean**2).clamp_min(0) + size**-2 / 3)


def is_spiky(evidence: Tensor) -> Tensor:
    """Whether a picture's evidence singles out one level, as under uniform or absorbing noise. (B, 1, 1, 1)."""
    (peak, at), floor = evidence.max(-1), evidence.amin(-1)
    second = evidence.scatter(-1, at[..., None], 0).amax(-1)
    return ((peak - second).mean(PICTURE) >= 0.6 * (peak - floor).mean(PICTURE)).view(-1, 1, 1, 1)


def from_smooth(r: Moments, belief: Moments, evidence: Moments) -> tuple[Tensor, Tensor]:
    """y and sigma. For unbounded Gaussian evidence y is x_t itself; here this also undoes the reflecting ends."""
    score = (belief.mean - r.mean) / r.variance
    estimated = (1 - _mean(score**2 * r.variance)) / _mean(score**2).clamp_min(1e-12)
    own = _mean(evidence.variance)  # exact while the evidence is far narrower than the range
    sigma = torch.where(own < 0.03, own, estimated.maximum(own)).sqrt().clamp(*SIGMAS)
    return r.mean + (r.variance + sigma**2) * score, sigma


def from_spikes(r: Moments, belief: Moments, noise: Tensor) -> tuple[Tensor, Tensor]:
    """y and sigma. Spikes are unlike white noise, except at low frequencies. The others come from a fixed `noise`."""
    tau = _mean(r.variance)
    moved, narrowed = _mean((belief.mean - r.mean) ** 2) / tau, 1 - _mean(belief.variance) / tau
    rho = torch.where(narrowed < 0.2, moved, narrowed).clamp(1e-6, 1)  # each is the steadier at its own end
    sigma = (tau * (1 / rho - 1)).sqrt().clamp(*SIGMAS)
    kept = _power(r.mean) > sigma**2 / 10
    spectrum = torch.fft.rfft2((belief.mean - r.mean) / rho).where(kept, sigma * torch.fft.rfft2(noise))
    return r.mean + torch.fft.irfft2(spectrum, r.mean.shape[2:]), sigma


def _power(like: Tensor) -> Tensor:
    """Roughly the power of photographs at each spatial frequency, where white noise of variance 1 has 1."""
    height, width = like.shape[2:]
    down, across = torch.arange(height, device=like.device), torch.arange(width // 2 + 1, device=like.device)
    cycles = torch.hypot(down.minimum(height - down)[:, None].float(), across.float())
    return 0.09 * height * width * (1 + (cycles / 0.75) ** 2) ** -1.5


def _mean(x: Tensor) -> Tensor:
    return x.mean(PICTURE, keepdim=True)
