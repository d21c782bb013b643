"""What the networks that check their own estimate against the evidence have in common.

Channels come first here, (C, B, H, W): a few last would not vectorise.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

FILTERS = 14


class Bump(NamedTuple):
    """Evidence as a flat floor plus one bump. Each entry is (C, B, H, W)."""

    log_odds: Tensor  # of the bump's mass against the floor's
    mean: Tensor
    variance: Tensor


def flat_square(size: int) -> float:
    """The mean square of `size` even levels from -1 to 1."""
    return (size + 1) / (3 * size - 3)


def bump_of(mean: Tensor, excess: Tensor, floor: Tensor, size: int) -> Bump:
    """From the normalised evidence: its mean level, its mean square less `flat_square`, and its smallest entry."""
    share = (1 - size * floor).clamp(1e-5, 1 - 1e-7)
    centre = (mean / share).clamp(-1, 1)
    return Bump(share.logit(), centre, (excess / share + flat_square(size) - centre**2).clamp(0, 1))


def soft(x: Tensor) -> Tensor:
    """Linear near 0, and a square root far from it."""
    return x * (1 + x * x / 4).rsqrt().sqrt()


def edge_filters(channels: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(FILTERS, 8 * channels) / math.sqrt(8 * channels))


def edges(filters: Tensor, x: Tensor, scale: Tensor) -> Tensor:
    """Filtered differences from each pixel to its eight neighbours, in units of `scale`. -> (FILTERS, B, H, W)."""
    height, width = x.shape[2:]
    wide = torch.cat([x[:, :, :1], x, x[:, :, -1:]], 2)
    wide = torch.cat([wide[..., :1], wide, wide[..., -1:]], 3)
    around = [wide[..., i : i + height, j : j + width] for i in range(3) for j in range(3) if (i, j) != (1, 1)]
    return soft(torch.tensordot(filters, (torch.stack(around) - x).flatten(0, 1), 1) / scale.mean(0))
