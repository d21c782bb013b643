"""A pretrained Gaussian diffusion U-Net, adapted to be fed the evidence."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from . import white_noise
from .adapted import AdaptedNetwork, PretrainedUNet
from .blocks import zeroed
from .feedback import soft
from .heads import MixtureHead
from .refining import RefiningNetwork

HINTS = 3  # numbers a position that the U-Net gets beside y
PATCH, CERTAIN = 8, 0.85  # a picture is nearly clean if each patch of this side is this certain, on average
BLANK = 6  # the sigma of a dozen visible values. Beyond it the base sees nothing, and its errors grow with sigma


class _Widened(nn.Module):
    """The U-Net's first layer, and a new one for the channels that follow its own."""

    def __init__(self, layer: nn.Module, channels: int, more: nn.Module) -> None:
        super().__init__()
        self.layer, self.channels, self.more = layer, channels, more

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x[:, : self.channels]) + self.more(x[:, self.channels :])


class _Forked(nn.Module):
    """Its last layer, and a new one beside it."""

    def __init__(self, layer: nn.Module, channels: int, more: nn.Module) -> None:
        super().__init__()
        self.layer, self.channels, self.more = layer, channels, more

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.layer(x)[:, : self.channels], self.more(x)], 1)


class AdaptedUNet(MixtureHead, AdaptedNetwork):
    """A `small` network gives r, by which `white_noise` restates the evidence for the base.

    r is then moved so that the belief's mean is the base's denoised picture, and corrected by a new head. A
    picture that is nearly clean gains little from that, and is left to the small network.
    """

    alphas_cumprod: Tensor
    noise: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        marginal: Tensor,
        num_classes: int,
        base: PretrainedUNet,
        *,
        rank: int = 8,
        widths: Sequence[int] = (32, 64, 128),
        stages: Sequence[int] = (2, 3),
        attention: int = 3,
        components: int = 3,
    ) -> None:
        super().__init__()
        sizes = {"widths": widths, "stages": stages, "attention": attention, "components": components}
        self.small = RefiningNetwork(shape, marginal, num_classes, **sizes)  # type: ignore[arg-type]
        self.size, self.channels, self._predicts = len(marginal), shape[2], base.prediction_type
        self.register_buffer("alphas_cumprod", base.alphas_cumprod.float(), persistent=False)
        noise = np.random.RandomState(0).standard_normal((shape[2], *shape[:2]))  # the same in every NumPy
        self.register_buffer("noise", torch.from_numpy(noise).float(), persistent=False)
        unet, channels, width = base.network, shape[2], base.network.config.block_out_channels[0]
        self.adapt(unet, rank)
        unet.conv_in = _Widened(unet.conv_in, channels, zeroed(nn.Conv2d(HINTS * channels, width, 3, padding=1)))
        outputs = channels * (3 * components + 1)
        unet.conv_out = _Forked(unet.conv_out, channels, zeroed(nn.Conv2d(width, outputs, 3, padding=1)))
        unet.class_embedding = zeroed(nn.Embedding(num_classes + 1, unet.time_embedding.linear_2.out_features))
        for weight in unet.parameters():  # not those that train: the optimiser's state must share their layout
            if weight.ndim == 4 and not weight.requires_grad:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        self.freeze()

    def takes_lora(self, name: str, layer: nn.Module) -> bool:
        return super().takes_lora(name, layer) and not name.startswith(("conv_in", "conv_out"))

    def parameter_groups(self) -> dict[str, list[Tensor]]:
        groups, small = super().parameter_groups(), self.small.parameter_groups()
        new = [*self.base.conv_in.more.parameters(), *self.base.conv_out.more.parameters()]
        classes = [self.base.class_embedding.weight]
        grouped = {*new, *classes, *self.small.parameters()}
        groups = {name: [weight for weight in weights if weight not in grouped] for name, weights in groups.items()}
        return groups | small | {"adapter": groups.get("adapter", []) + new, "classes": classes}

    def basis(self) -> Tensor:
        """The whole evidence, and then what the small network wants of it."""
        own = self.small.basis()
        return torch.cat([torch.eye(self.size, device=own.device), own], 1)

    floor = True

    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        evidence, summary = seen.split([self.size, seen.shape[-1] - self.size], -1)
        mixture = self.small.mixture(self.small.hidden(summary, labels))
        needed = ~_nearly_clean(self.peak(seen))
        if self.training:  # every row, since a compiler wants one shape, and each process must use every weight
            return self._corrected(mixture, evidence, labels).where(needed.view(-1, 1, 1, 1, 1), mixture)
        (rows,) = needed.nonzero(as_tuple=True)
        if len(rows) == len(seen):
            return self._corrected(mixture, evidence, labels)
        if not len(rows):
            return mixture
        own = None if labels is None else labels[rows]
        return mixture.index_copy(0, rows, self._corrected(mixture[rows], evidence[rows], own))

    def _corrected(self, mixture: Tensor, evidence: Tensor, labels: Tensor | None) -> Tensor:
        with torch.no_grad(), torch.autocast(evidence.device.type, enabled=False):
            chances = self.logits(mixture.detach()).exp_()
            r = white_noise.moments(chances)
            belief = white_noise.moments(chances.mul_(evidence))
            spiky = white_noise.is_spiky(evidence)
            smooth = white_noise.from_smooth(r, belief, white_noise.moments(evidence))
            spikes = white_noise.from_spikes(r, belief, self.noise)
            y, sigma = (torch.where(spiky, *pair) for pair in zip(spikes, smooth, strict=True))
            hints = [belief.mean, belief.variance.log() / 4 + 1, soft((belief.mean - r.mean) / r.variance.sqrt())]
        blank = spiky & (sigma > BLANK)
        if not self.training and blank.all():
            return mixture
        denoised, output = self._denoised(y, sigma, hints, labels)
        # Moving r by 1 moves the belief's mean by v / tau. Where the evidence is spiky, only r itself is in doubt.
        leverage = torch.where(spiky, 1, (r.variance / belief.variance).clamp(1, 4))
        usual = torch.where(spiky, 0.3 * (sigma / 0.5).clamp_max(1) ** 2, (sigma / 0.02).clamp_max(1) ** 2)
        trust = usual + output[:, : self.channels]
        move = (trust * leverage * (denoised - belief.mean)).permute(0, 2, 3, 1)[..., None]
        more, shift, change = output[:, self.channels :].permute(0, 2, 3, 1).reshape(mixture.shape).chunk(3, -1)
        weight, mean, log_scale = mixture.chunk(3, -1)
        scale = (log_scale.detach().clamp(-5, 5) - 2).exp()
        corrected = torch.cat([weight + more, mean + move + scale * shift, log_scale + change], -1)
        return mixture.where(blank[..., None], corrected)

    def _denoised(self, y: Tensor, sigma: Tensor, hints: list[Tensor], labels: Tensor | None) -> tuple[Tensor, Tensor]:
        """The base's estimate of x_0, from the time whose noise is sigma; and the new head's output."""
        signal = (1 + sigma**2).rsqrt()
        t = (self.alphas_cumprod - signal.view(-1, 1) ** 2).abs().argmin(1)
        x = torch.cat([signal * y, *hints], 1).contiguous(memory_format=torch.channels_last)
        with self.quickest() as (base,):
            output = base(x, t, torch.zeros_like(t) if labels is None else labels + 1).sample.float()
        answer = output[:, : self.channels]
        if self._predicts == "epsilon":
            answer = y - sigma * answer
        elif self._predicts == "v_prediction":
            answer = signal * (signal * y - sigma * answer)
        return answer.clamp(-1, 1), 0.1 * output[:, self.channels :]


def _nearly_clean(peak: Tensor) -> Tensor:
    """From the evidence's peak at each position. (B, H, W, C) -> (B,)."""
    patches = nn.functional.avg_pool2d(peak.mean(-1), min(PATCH, *peak.shape[1:3]), ceil_mode=True)
    return patches.amin((1, 2)) >= CERTAIN
