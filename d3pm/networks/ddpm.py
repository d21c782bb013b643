"""The paper's network for pictures: the U-Net of Ho et al. (2020), told x_t and t. Channels come first here."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import checks
from .blocks import layers, zeroed
from .heads import direct_logits, truncated_logistic
from .timed import TimedNetwork

DROPOUT = 0.1


def _norm(width: int) -> nn.Module:
    return nn.GroupNorm(min(32, width // 4), width)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, time_width: int, attends: bool) -> None:
        super().__init__()
        self.first = nn.Sequential(_norm(inputs), nn.SiLU(), nn.Conv2d(inputs, width, 3, padding=1))
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(time_width, width))
        self.second = nn.Sequential(
            _norm(width), nn.SiLU(), nn.Dropout(DROPOUT), zeroed(nn.Conv2d(width, width, 3, padding=1))
        )
        self.skip = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)
        self.qkv = nn.Sequential(_norm(width), nn.Conv2d(width, 3 * width, 1)) if attends else None
        self.out = zeroed(nn.Conv2d(width, width, 1)) if attends else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        x = self.skip(x) + self.second(self.first(x) + self.time(time)[..., None, None])
        if self.qkv is None:
            return x
        q, k, v = self.qkv(x).flatten(2).mT[:, None].chunk(3, -1)
        return x + self.out(F.scaled_dot_product_attention(q, k, v).mT.reshape(x.shape))


class DDPMNetwork(TimedNetwork):
    """The second level attends: 16 x 16 on CIFAR-10. The head is the truncated logistic, or else direct."""

    def __init__(
        self,
        shape: Sequence[int],
        marginal: Tensor,
        num_classes: int = 0,
        *,
        widths: Sequence[int] = (128, 256, 256, 256),
        depth: int = 2,
        logistic: bool = False,
    ) -> None:
        super().__init__(num_classes, widths[0], 4 * widths[0])
        stride = 2 ** (checks.integer("the number of widths", len(widths), 1, 8) - 1)
        if len(shape) != 3 or shape[0] % stride or shape[1] % stride:
            raise ValueError(f"this U-Net needs pictures whose sides are multiples of {stride}, got {tuple(shape)}")
        self.size, self.logistic, width, time = len(marginal), logistic, widths[0], 4 * widths[0]
        self.stem = nn.Conv2d(shape[2], width, 3, padding=1)
        self.down, self.up, skips = nn.ModuleList(), nn.ModuleList(), [width]
        for level, wanted in enumerate(widths):
            if level:
                self.down.append(nn.Conv2d(width, width, 3, 2, 1))
                skips.append(width)
            for _ in layers(depth):
                self.down.append(Block(width, wanted, time, level == 1))
                skips.append(width := wanted)
        self.middle = nn.ModuleList([Block(width, width, time, True), Block(width, width, time, False)])
        for level, wanted in reversed(list(enumerate(widths))):
            for _ in layers(depth + 1):
                self.up.append(Block(width + skips.pop(), wanted, time, level == 1))
                width = wanted
            if level:
                self.up.append(nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, padding=1)))
        self.finish = _norm(width)
        self.head = zeroed(nn.Conv2d(width, shape[2] * (2 if logistic else self.size), 3, padding=1))

    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        xt, time = seen[..., 0], self.condition(seen, labels)
        with torch.autocast(seen.device.type, enabled=False):  # bfloat16 cannot resolve 256 levels
            skips = [self.stem((2 * xt / (self.size - 1) - 1).permute(0, 3, 1, 2))]
        for layer in self.down:
            skips.append(layer(skips[-1], time) if isinstance(layer, Block) else layer(skips[-1]))
        x = self.middle[1](self.middle[0](skips[-1], time), time)
        for layer in self.up:
            x = layer(torch.cat([x, skips.pop()], 1), time) if isinstance(layer, Block) else layer(x)
        with torch.autocast(seen.device.type, enabled=False):
            output = self.head(F.silu(self.finish(x.float()))).permute(0, 2, 3, 1).reshape(*xt.shape, -1)
        return torch.cat([output, xt[..., None]], -1)

    def logits(self, hidden: Tensor) -> Tensor:
        output, xt = hidden[..., :-1], hidden[..., -1].long()
        return truncated_logistic(output, xt, self.size) if self.logistic else direct_logits(output, xt)
