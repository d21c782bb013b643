"""A small U-Net for grids of ordered states, with a mixture-of-logistics head."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .blocks import Conv, FeedForward, norm
from .heads import logistic_mixture
from .unet import UNet

FEATURES = 16


class ImageNetwork(UNet):
    """`marginal` is the data's grey-level law."""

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
        super().__init__(shape, num_classes, widths, [(depth - 1, depth)] * len(widths), attention)
        self.register_buffer("marginal", marginal.float(), persistent=False)
        self.stem = Conv(self.channels * FEATURES, widths[0], 3, padding=1)
        self.finish = FeedForward(widths[0], 2 * widths[0])
        self.head = nn.Linear(widths[0], self.channels * 3 * components)
        with torch.no_grad():
            self.head.weight.zero_()
            self.head.bias.zero_().view(self.channels, 3, -1)[:, 1] = torch.linspace(-1, 0.6, components)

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

    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        with torch.autocast(seen.device.type, enabled=False):  # bfloat16 cannot resolve 256 levels
            x = self.stem(self.padded(self._features(seen)).flatten(3))
        x = self.down_and_up(x, labels).float()
        with torch.autocast(seen.device.type, enabled=False):
            return self.cropped(self.head(norm(x + self.finish(norm(x)))), seen)

    def logits(self, hidden: Tensor) -> Tensor:
        return logistic_mixture(hidden, len(self.marginal))
