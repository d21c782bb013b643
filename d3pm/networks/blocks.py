"""Layers that the networks share. Channels come last throughout."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import checks

MAX_LAYERS = 128


def layers(count: int) -> range:
    return range(checks.integer("a number of layers", count, 0, MAX_LAYERS))


def sinusoids(x: Tensor, count: int, longest: float = 10_000) -> Tensor:
    """Sines and cosines of x at periods from 2 pi to about 2 pi `longest`. (...) -> (..., count), for an even count."""
    angles = x[..., None] * longest ** -torch.linspace(0, 1, count // 2, device=x.device)
    return torch.cat([angles.sin(), angles.cos()], -1)


def sharpness(peak: Tensor, size: int) -> Tensor:
    """From the largest entry of the normalised evidence: 0 if that is flat, and 1 if it is certain."""
    return 1 + peak.clamp_min(1e-9).log() / math.log(size)


def norm(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def zeroed[Layer: nn.Module](layer: Layer) -> Layer:
    """A residual branch starts as nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Conv(nn.Conv2d):
    """A convolution of (B, H, W, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"a width that attends must be a multiple of 32, got {width}")
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = zeroed(nn.Linear(width, width, bias=False))

    def forward(self, x: Tensor, angles: Tensor | None = None, visible: Tensor | None = None) -> Tensor:
        """x (B, L, C); rotary `angles` (L, C / heads / 2); `visible` (B, L) marks what may be attended to."""
        q, k, v = self.qkv(norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if angles is not None:
            q, k = _rotate(q, angles), _rotate(k, angles)
        mixed = F.scaled_dot_product_attention(q, k, v, None if visible is None else visible[:, None, None])
        return x + self.out(mixed.transpose(1, 2).flatten(2))


def _rotate(x: Tensor, angles: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * hidden)
        self.down = zeroed(nn.Linear(hidden, width, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        """The branch alone, for an input that is already normalised."""
        gate, value = self.up(x).chunk(2, -1)
        return self.down(F.silu(gate) * value)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, 2 * width, 3, padding=1)
        self.second = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.first(norm(x)).chunk(2, -1)
        return x + self.second(F.silu(gate) * value)
