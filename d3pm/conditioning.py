"""A model's network, tied to what is given about one batch: lengths, labels and known positions."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks
from .codecs.text import PAD
from .corruptions import Corruption
from .corruptions.tiles import Time
from .diffusion import Diffusion
from .sampling import Chain, Frame, lockstep

if TYPE_CHECKING:
    from .model import Model

Labels = int | str | Sequence[int | str] | Tensor | None
Lengths = int | Sequence[int] | Tensor | None


class Conditioned:
    def __init__(
        self, model: "Model", x: Tensor, known: Tensor | None, labels: Labels, lengths: Lengths, guidance: float
    ) -> None:
        self.model, self.network, self.guidance = model, model.network, guidance
        self.context: dict[str, Tensor] = {}  # the network's other arguments
        x = checks.integers("x", checks.host(x), PAD if "lengths" in model.data else 0, model.num_states)
        if "lengths" in model.data:
            self.context["valid"] = _valid(x, lengths, model.shape[0]).to(model.device)
        elif lengths is not None:
            raise ValueError("lengths is for text models only")
        elif x.shape[1:] != model.shape or not len(x):
            raise ValueError(f"x must be a batch of shape (B, {str(model.shape)[1:-1]}), got {tuple(x.shape)}")
        if labels is not None:
            self.context["labels"] = _labels(labels, model.classes, len(x)).to(model.device)
        if not math.isfinite(guidance) or (guidance != 1 and labels is None):
            raise ValueError("guidance must be finite, and needs labels")
        self.x = x.clamp_min(0).to(model.device)
        self.fixed = None  # known positions and padding, which no step may move
        if known is not None:
            known = checks.integers("known", checks.host(known), -1, model.num_states - 1).to(model.device)
            checks.mask("known", known >= 0, self.x)
            self.fixed = known.expand_as(self.x)
        if "valid" in self.context:
            self.fixed = torch.where(self.context["valid"], -1 if self.fixed is None else self.fixed, 0)
        self._known = None if known is None else known.expand_as(self.x) >= 0
        self._last: tuple[Tensor, Sequence[Tensor]] | None = None

    def states(self, xt: Tensor, p: Corruption) -> Tensor:
        """One column's x_t, checked, on the model's device and with its padding made a state."""
        xt = checks.integers("xt", checks.host(xt), PAD if "valid" in self.context else 0, p.num_states - 1)
        return checks.shape("xt", xt, self.x.shape).clamp_min(0).to(self.x.device)

    def diffusion(self, p: Corruption) -> Diffusion:
        def denoiser(xt: Tensor, t: Tensor, **context: Tensor) -> Tensor:
            return with_mask(self.network(self.network.observe(p, xt, t), **context), p)

        return Diffusion(
            denoiser, p, ordered=self.model.codec.ordered, guard_mask=False, ragged="valid" in self.context
        )

    def observe(self, p: Corruption, xt: Tensor, t: Time) -> Tensor:
        return self.network.observe(p, xt, t, self._known)

    def logits(self, columns: Sequence[Tensor]) -> Sequence[Tensor]:
        """One network call for every column's input, or none if they are what they were a step ago."""
        seen = torch.cat(list(columns))
        if self._last and seen.is_cpu and torch.equal(seen, self._last[0]):
            return self._last[1]
        context = {name: torch.cat([value] * len(columns)) for name, value in self.context.items()}
        logits = self.network(seen, **context)
        if self.guidance != 1:
            del context["labels"]
            logits = torch.lerp(self.network(seen, **context), logits, self.guidance)
        self._last = seen, logits.chunk(len(columns))
        return self._last[1]

    def frames(self, chains: Sequence[Chain], times: Sequence[Sequence[int]] | None) -> Iterator[list[Frame]]:
        def predict(moving: Sequence[Chain]) -> list[Tensor]:
            logits = self.logits([self.observe(chain.diffusion.corruption, chain.x, chain.t) for chain in moving])
            return [with_mask(each, chain.diffusion.corruption) for chain, each in zip(moving, logits, strict=True)]

        return ([self._padded(frame) for frame in frames] for frames in lockstep(chains, predict, times))

    def _padded(self, frame: Frame) -> Frame:
        valid = self.context.get("valid")
        return frame if valid is None else frame.map(lambda values: values.where(valid, PAD))


def with_mask(logits: Tensor, p: Corruption) -> Tensor:
    """The network knows clean states only. A corruption's extra, last state is its mask."""
    return F.pad(logits, (0, 1), value=-math.inf) if logits.shape[-1] < p.num_states else logits


def _per_row(name: str, values: object, count: int, low: int, high: int) -> Tensor:
    rows = checks.integers(name, checks.host(values), low, high)
    return checks.shape(name, rows, (count,)) if rows.ndim else rows.expand(count)


def _valid(x: Tensor, lengths: Lengths, longest: int) -> Tensor:
    if x.ndim != 2 or not len(x) or not 1 <= x.shape[1] <= longest:
        raise ValueError(f"x must be a batch of shape (B, L) with L from 1 to {longest}, got {tuple(x.shape)}")
    ends = _per_row("lengths", (x != PAD).sum(1) if lengths is None else lengths, len(x), 1, x.shape[1])
    valid = torch.arange(x.shape[1]) < ends[:, None]
    if (x[valid] == PAD).any():
        raise ValueError("x has padding (-1) before a row's end")
    return valid


def _labels(labels: Labels, classes: Sequence[str], count: int) -> Tensor:
    def number(label: object) -> object:
        if isinstance(label, str) and label not in classes:
            raise ValueError(f"labels must be among {', '.join(classes)}; got {label!r}")
        return classes.index(label) if isinstance(label, str) else label

    if not classes:
        raise ValueError("labels were given, but this model has no classes")
    numbers = [number(each) for each in labels] if isinstance(labels, list | tuple) else number(labels)
    return _per_row("labels", numbers, count, -1, len(classes) - 1)
