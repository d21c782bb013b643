"""A U-Net that holds a running estimate of the picture, and corrects it against the evidence layer by layer.

A photograph's bound is mostly fine detail, which a plain network must tell from small differences of large inputs.
Here each layer is handed those differences, in units of the estimate's own uncertainty.
The estimate and the evidence have their channels first, (C, B, H, W): three last would not vectorise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .blocks import FeedForward, Residual, layers, norm, zeroed
from .heads import logistic_mixture
from .unet import UNet

FILTERS = 14
LOG_SCALES = (-6.0, 0.5)  # of an estimate; levels run from -1 to 1


class Bump(NamedTuple):
    """Evidence as a flat floor plus one bump. Each entry is (C, B, H, W)."""

    log_odds: Tensor  # of the bump's mass against the floor's
    mean: Tensor
    variance: Tensor


def _soft(x: Tensor) -> Tensor:
    """Linear near 0, and a square root far from it."""
    return x * (1 + x * x / 4).rsqrt().sqrt()


def _differences(x: Tensor) -> Tensor:
    """From each pixel to its eight neighbours, the border being repeated. (C, B, H, W) -> (8C, B, H, W)."""
    height, width = x.shape[2:]
    wide = torch.cat([x[:, :, :1], x, x[:, :, -1:]], 2)
    wide = torch.cat([wide[..., :1], wide, wide[..., -1:]], 3)
    return torch.cat(
        [wide[..., i : i + height, j : j + width] - x for i in range(3) for j in range(3) if (i, j) != (1, 1)]
    )


class Stage(nn.Module):
    """One correction of the estimate, which is a mean and a log-scale at each position."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(FILTERS, 8 * channels) / math.sqrt(8 * channels))
        self.hear = nn.Linear(6 * channels + FILTERS, width)
        self.think = Residual(width)
        self.head = zeroed(nn.Linear(width, 3 * channels))

    def forward(self, x: Tensor, mean: Tensor, log_scale: Tensor, bump: Bump) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 cannot resolve 256 levels
            scale = log_scale.exp()
            total = scale * scale + bump.variance
            surprise = torch.log(1 + (bump.mean - mean).square() / (4 * total))
            # Does the bump tell of this pixel, or is it an outlier? The estimate has the tails of Student's t(4).
            trust = torch.sigmoid(bump.log_odds - 0.5 * total.log() - 2.5 * surprise)
            gain = trust * scale * scale / total
            pull = gain * (bump.mean - mean)
            best = mean + pull
            edges = _soft(torch.tensordot(self.filters, _differences(best), 1) / scale.mean(0))
            news = [2 * trust - 1, 2 * gain - 1, _soft(pull / scale), trust * surprise, 2 * best, log_scale / 2 + 1]
            heard = self.hear(torch.cat([*news, edges]).flatten(1).T).view(x.shape)
        x = self.think(x + heard)
        with torch.autocast(x.device.type, enabled=False):
            output = torch.addmm(self.head.bias[:, None], self.head.weight, norm(x.float()).flatten(0, 2).T)
            taken, shift, change = output.view(3, *mean.shape)
            return x, mean + taken.sigmoid() * pull + scale * shift, (log_scale + change - 0.3).clamp(*LOG_SCALES)


class RefiningNetwork(UNet):
    """`stages` gives the numbers of corrections before and after the U-Net."""

    floor = True

    def __init__(
        self,
        shape: Sequence[int],
        marginal: Tensor,
        num_classes: int = 0,
        *,
        widths: Sequence[int] = (32, 64, 128),
        stages: Sequence[int] = (2, 3),
        attention: int = 3,
        components: int = 3,
    ) -> None:
        super().__init__(shape, num_classes, widths, [(0, 0)] + [(1, 1)] * len(widths), attention)
        self.size, channels = len(marginal), self.channels
        self.stem = nn.Linear(3 * channels, widths[0])
        self.before, self.after = (nn.ModuleList(Stage(channels, widths[0]) for _ in layers(n)) for n in stages)
        self.finish = FeedForward(widths[0], widths[0])
        self.head = zeroed(nn.Linear(widths[0], channels * 3 * components))
        with torch.no_grad():
            self.head.bias.view(channels, 3, -1)[:, 2] = torch.linspace(-1, 0.5, components)

    def basis(self) -> Tensor:
        """Two moments, to which a flat floor adds nothing."""
        level = torch.linspace(-1, 1, self.size, device=self.head.weight.device)
        return torch.stack([level, level**2 - level.square().mean()], 1)

    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        first, second, _, floor = self.padded(seen).permute(4, 3, 0, 1, 2).contiguous()
        share = (1 - self.size * floor).clamp(1e-5, 1 - 1e-7)
        centre, flat = (first / share).clamp(-1, 1), (self.size + 1) / (3 * self.size - 3)
        bump = Bump(share.logit(), centre, (second / share + flat - centre**2).clamp(0, 1))
        with torch.autocast(seen.device.type, enabled=False):
            sharp = 1 + (bump.variance + self.size**-2).log() / math.log(self.size)
            x = self.stem(torch.cat([2 * share - 1, bump.log_odds / 8, sharp]).permute(1, 2, 3, 0).contiguous())
        mean, log_scale = torch.zeros_like(centre), torch.full_like(centre, -0.7)
        for stage in self.before:
            x, mean, log_scale = stage(x, mean, log_scale, bump)
        x = self.down_and_up(x, labels)
        for stage in self.after:
            x, mean, log_scale = stage(x, mean, log_scale, bump)
        with torch.autocast(seen.device.type, enabled=False):
            x = x.float()
            mixture = self.head(norm(x + self.finish(norm(x)))).unflatten(-1, (self.channels, -1))
            return self.cropped(torch.cat([mixture, torch.stack([mean, log_scale]).permute(2, 3, 4, 1, 0)], -1), seen)

    def logits(self, hidden: Tensor) -> Tensor:
        (weight, shift, change), (mean, log_scale) = hidden[..., :-2].chunk(3, -1), hidden[..., -2:].chunk(2, -1)
        output = torch.cat([weight, mean + log_scale.exp() * shift, log_scale + change + 1.5], -1)
        return logistic_mixture(output, self.size)
