"""A small U-Net with attention at its coarsest level and a mixture-of-logistics head."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .base import EvidenceNetwork
from .blocks import Attention, Conv, FeedForward, norm, zeroed
from .heads import logistic_mixture

FEATURES = 16
GAIN = 16  # of what is added at the coarsest level, where activations grow to about this size


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv(width, 2 * width, 3, padding=1)
        self.second = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.first(norm(x)).chunk(2, -1)
        return x + self.second(F.silu(gate) * value)


class ImageNetwork(EvidenceNetwork):
    """`widths` has one entry a level, each at half the size of the last. `marginal` is the data's grey-level law."""

    marginal: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        marginal: Tensor,
        num_classes: int = 0,
        *,
        widths: Sequence[int] = (32, 64, 128),
        depth: int = 2,
        attention: int = 3,
        components: int = 3,
    ) -> None:
        super().__init__()
        height, width, channels = shape
        self.stride = 2 ** (len(widths) - 1)
        self.register_buffer("marginal", marginal.float(), persistent=False)
        self.stem = Conv(channels * FEATURES, widths[0], 3, padding=1)
        levels = list(zip(widths, widths[1:], strict=False))
        self.encoders = nn.ModuleList(nn.Sequential(*(Residual(a) for _ in range(depth - 1))) for a, _ in levels)
        self.downs = nn.ModuleList(Conv(a, b, 2, stride=2) for a, b in levels)
        self.ups = nn.ModuleList(nn.Linear(b, 4 * a) for a, b in levels)
        self.decoders = nn.ModuleList(nn.Sequential(*(Residual(a) for _ in range(depth))) for a, _ in levels)
        cells = math.ceil(height / self.stride) * math.ceil(width / self.stride)
        self.places = nn.Embedding(cells, widths[-1])
        self.classes = nn.Embedding(num_classes + 1, widths[-1])
        self.attention = nn.ModuleList(Attention(widths[-1], max(1, widths[-1] // 32)) for _ in range(attention))
        self.feed = nn.ModuleList(FeedForward(widths[-1], 2 * widths[-1]) for _ in range(attention))
        # A layer across the cells knows where each one is, so it learns a picture's layout sooner than attention.
        self.layout = nn.ModuleList(FeedForward(cells, widths[-1]) for _ in range(attention))
        self.finish = FeedForward(widths[0], 2 * widths[0])
        self.head = nn.Linear(widths[0], channels * 3 * components)
        with torch.no_grad():
            self.places.weight.mul_(0.3 / GAIN)
            self.classes.weight.mul_(0.1 / GAIN)
            self.head.weight.zero_()
            self.head.bias.zero_().view(channels, 3, -1)[:, 1] = torch.linspace(-1, 0.6, components)

    def basis(self) -> Tensor:
        """Moments and waves of the grey level, times the marginal; then the marginal; then the plain moments."""
        level = torch.linspace(-1, 1, len(self.marginal), device=self.marginal.device)
        waves = [wave(level * math.pi * n) for n in (1, 2, 4) for wave in (torch.sin, torch.cos)]
        ends = [(level == -1).float(), torch.exp(-32 * (level + 1)), (level == 1).float()]
        weighted = torch.stack([level, level**2, *waves, *ends, torch.ones_like(level)], 1) * self.marginal[:, None]
        return torch.cat([weighted, torch.stack([level, level**2], 1)], 1)

    def _features(self, seen: Tensor) -> Tensor:
        """The belief of someone who knew only the marginal, and how sharp the evidence is."""
        size = len(self.marginal)
        weighted, mass, mean, square, peak = seen.split([11, 1, 1, 1, 1], -1)
        belief = weighted / mass.clamp_min(1e-12)

        def spread(mean: Tensor, square: Tensor) -> Tensor:
            return 1 + torch.log((square - mean**2).clamp_min(0) + size**-2) / math.log(size)

        sharp = [spread(belief[..., :1], belief[..., 1:2]), spread(mean, square), 2 * peak - 1]
        return torch.cat([belief, mean, *sharp, 1 + 2 * peak.clamp_min(1 / size).log() / math.log(size)], -1)

    def forward(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        batch, height, width, channels, _ = seen.shape
        with torch.autocast(seen.device.type, enabled=False):  # bfloat16 cannot resolve 256 levels
            x = self._features(seen).flatten(3)
            x = self.stem(F.pad(x, (0, 0, 0, -width % self.stride, 0, -height % self.stride)))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        label = self.classes.weight[0] if labels is None else self.classes(labels + 1)[:, None]
        cells = x.flatten(1, 2) + GAIN * (self.places.weight + label)
        for layout, attention, feed in zip(self.layout, self.attention, self.feed, strict=True):
            cells = attention(cells + GAIN / 4 * layout(norm(cells).mT).mT)
            cells = cells + feed(norm(cells))
        x = cells.view(x.shape)
        for level in reversed(range(len(skips))):
            finer = self.ups[level](norm(x)).unflatten(-1, (2, 2, -1)).transpose(2, 3)
            x = self.decoders[level](skips[level] + finer.reshape(skips[level].shape))
        with torch.autocast(seen.device.type, enabled=False):
            x = x[:, :height, :width].float()
            output = self.head(norm(x + self.finish(norm(x))))
            return logistic_mixture(output.view(batch, height, width, channels, -1), len(self.marginal))
