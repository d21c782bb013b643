"""A model's network, tied to what is given about one batch: lengths, labels and known positions."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from . import checks
from .codecs.text import PAD
from .corruptions import Corruption
from .corruptions.tiles import Time, spread
from .diffusion import Diffusion, with_mask
from .networks import EvidenceNetwork, Network
from .palettes import repeats
from .sampling import Chain, Frame, lockstep, unless_repeated

if TYPE_CHECKING:
    from .model import Model

Labels = int | str | Sequence[int | str] | Tensor | None
Lengths = int | Sequence[int] | Tensor | None


class Conditioned:
    def __init__(
        self, model: "Model", x: Tensor, known: Tensor | None, labels: Labels, lengths: Lengths, guidance: float
    ) -> None:
        self.model, self.network = model, model.network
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
        self._repeats = None
        if model.palettes and known is not None:
            self._repeats = repeats(known.expand_as(self.x), model.num_states)
        call = partial(_guided, self.network, self.context, guidance)
        self._call = unless_repeated(call) if self.x.is_cpu else call  # a GPU would have to wait for the comparison

    def states(self, xt: Tensor, p: Corruption) -> Tensor:
        """One column's x_t, checked, on the model's device and with its padding made a state."""
        xt = checks.integers("xt", checks.host(xt), PAD if "valid" in self.context else 0, p.num_states - 1)
        return checks.shape("xt", xt, self.x.shape).clamp_min(0).to(self.x.device)

    def diffusion(self, p: Corruption) -> Diffusion:
        def denoiser(xt: Tensor, t: Tensor, **context: Tensor) -> Tensor:
            seen = self.network.observe(p, xt, t)
            return self._finished(self.network(seen, **context), seen, p, xt, t)

        return Diffusion(
            denoiser, p, ordered=self.model.codec.ordered, guard_mask=False, ragged="valid" in self.context
        )

    def logits(self, columns: Sequence[tuple[Corruption, Tensor, Time]]) -> list[Tensor]:
        """One network call for every column's corruption, x_t and t, or none if it would see what it just saw."""
        seen = [self.network.observe(*column, self._known) for column in columns]
        outputs = self._call(torch.cat(seen)).chunk(len(columns))
        return [self._finished(out, own, *column) for out, own, column in zip(outputs, seen, columns, strict=True)]

    def _finished(self, logits: Tensor, seen: Tensor, p: Corruption, xt: Tensor, t: Time) -> Tensor:
        """The network knows neither a picture's palette nor a corruption's extra, last state, which is its mask."""
        if self.model.palettes and isinstance(self.network, EvidenceNetwork):
            t = t if self._known is None else ~self._known * spread(torch.as_tensor(t, device=xt.device), xt)
            peak = self.network.peak(seen)
            peak = peak if self._repeats is None else peak.masked_fill(self._repeats, 0)
            logits = logits + self.model.palettes.tilt(logits, peak, p, xt, t)
        return with_mask(logits, p.num_states - 1) if logits.shape[-1] < p.num_states else logits

    def frames(self, chains: Sequence[Chain], times: Sequence[Sequence[int]] | None) -> Iterator[list[Frame]]:
        @torch.inference_mode()
        def predict(moving: Sequence[Chain]) -> list[Tensor]:
            return self.logits([(chain.diffusion.corruption, chain.x, chain.t) for chain in moving])

        return ([self._padded(frame) for frame in frames] for frames in lockstep(chains, predict, times))

    def _padded(self, frame: Frame) -> Frame:
        valid = self.context.get("valid")
        return frame if valid is None else frame.map(lambda values: values.where(valid, PAD))


def _guided(network: Network, context: dict[str, Tensor], guidance: float, seen: Tensor) -> Tensor:
    context = {name: torch.cat([value] * (len(seen) // len(value))) for name, value in context.items()}
    logits = network(seen, **context)
    if guidance != 1:
        del context["labels"]
        logits = network(seen, **context).lerp_(logits, guidance)
    return logits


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
