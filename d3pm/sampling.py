"""The reverse process: one trajectory down a time grid, and the options that shape each step."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import Tensor

from . import checks
from .corruptions import Corruption
from .corruptions.jump import pick, unstuck
from .corruptions.tiles import cut, spread
from .draws import Streams, categorical, send, uniform

if TYPE_CHECKING:
    from .diffusion import Diffusion


@dataclass(frozen=True)
class Frame:
    t: int
    x: Tensor  # x_t
    guess: Tensor  # the model's guess of x_0 from it
    confidence: Tensor | None = None  # for unordered states, the chance that the model gives its guess

    def map(self, change: Callable[[Tensor], Tensor]) -> "Frame":
        return Frame(
            self.t, change(self.x), change(self.guess), None if self.confidence is None else change(self.confidence)
        )


@dataclass(frozen=True)
class Sampler:
    """The defaults are ancestral sampling, which follows the very model that the bound scores."""

    temperature: float = 1.0  # of the belief about x_0; 0 takes its mode
    top_p: float = 1.0  # keep the likeliest states that hold this much of the belief, and any that tie
    banned: Sequence[int] = ()  # states that the model never chooses
    order: Literal["random", "confidence"] = "random"  # which masked positions are revealed first
    correctors: int = 0  # times to undo each step with fresh noise and take it again: remasking, for a mask

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be finite and at least 0, got {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must lie in (0, 1], got {self.top_p}")
        if self.order not in ("random", "confidence"):
            raise ValueError(f"order must be 'random' or 'confidence', got {self.order!r}")
        checks.integer("correctors", self.correctors, 0)

    def check(self, p: Corruption) -> None:
        if len(self.banned):
            checks.integers("banned", torch.tensor(list(self.banned)), 0, p.num_states - 1)
        if self.order == "confidence" and (p.prior.max() < 1 or not p.shared):
            raise ValueError("order='confidence' needs a corruption that absorbs positions at random")

    def step(self, p: Corruption, logits: Tensor, xt: Tensor, s: int, t: int, free: Tensor, streams: Streams) -> Tensor:
        if self.temperature == self.top_p == 1 and not len(self.banned) and self.order == "random":
            return p.step(logits, xt, s, t, streams)
        belief = log_belief(p, logits, xt, t)
        tiles = cut(belief, belief.flatten(0, -2), uniform(xt, streams).flatten())
        x0 = torch.cat([categorical(self._shape(tile), u) for tile, u in tiles]).view(xt.shape)
        xs = p.bridge(x0, xt, s, t, streams)
        if self.order == "random":
            return xs
        # Reveal as many positions as chance did, but the surest ones.
        doubt = (-pick(belief.log_softmax(-1), x0)).masked_fill(~free | (x0 == xt), math.inf)
        rank = doubt.reshape(len(xt), -1).argsort(stable=True).argsort().view(xt.shape)
        revealed = ((xs != xt) & free).reshape(len(xt), -1).sum(1)
        return torch.where(rank < spread(revealed, xt), x0, xt)

    def _shape(self, belief: Tensor) -> Tensor:
        """The belief's probabilities, after the ban, the temperature and top-p."""
        if len(self.banned):
            allowed = belief.index_fill(-1, send(torch.tensor(list(self.banned)), belief.device), -math.inf)
            # A banned state that the input itself shows for certain is not the model's choice.
            belief = torch.where(belief.isfinite().sum(-1, keepdim=True) > 1, allowed, belief)
            if belief.is_cpu and belief.amax(-1).isneginf().any():
                raise ValueError("banned leaves no state that could have produced xt")
        best, mode = belief.max(-1, keepdim=True)
        if self.temperature < 1e-30:
            return torch.zeros_like(belief).scatter_(-1, mode, 1.0)
        weights = ((belief - best) / self.temperature).softmax(-1)
        if self.top_p < 1:
            # NumPy's sort is vectorised, and ten times quicker.
            ranked = torch.from_numpy(np.sort(weights.numpy())) if weights.is_cpu else weights.sort().values
            running = ranked.cumsum(-1)
            dropped = torch.searchsorted(running, running[..., -1:] * (1 - self.top_p), right=True)
            weights *= weights >= ranked.gather(-1, dropped.clamp_max_(weights.shape[-1] - 1))
        return weights


def log_belief(p: Corruption, logits: Tensor, xt: Tensor, t: int) -> Tensor:
    """log(r e), not normalised. A state that only itself could have produced is certain, whatever r says."""
    return unstuck(p.log_evidence(xt, t, torch.promote_types(logits.dtype, torch.float32)).add_(logits), xt)


class Chain:
    """A reverse trajectory. Whoever drives it supplies the logits, so several chains can share a network call."""

    def __init__(
        self,
        diffusion: "Diffusion",
        xt: Tensor,
        times: list[int],
        sampler: Sampler,
        known: Tensor | None,
        streams: Streams,
        guesses: bool,
    ) -> None:
        p = diffusion.corruption
        sampler.check(p)
        self.x, self.t = checks.integers("xt", xt, 0, p.num_states - 1), times[0]
        # A state that the noise cannot have produced, such as a visible token at T, was put there to be kept.
        self.free = p.log_evidence(self.x, self.t).amax(-1).isfinite()
        if known is not None:
            blank = checks.mask("known", checks.integers("known", known, -1, p.num_states - 1) < 0, xt)
            self.x, self.free = torch.where(blank, self.x, known.to(xt.device)), self.free & blank
        # A clean state may be impossible at t, so steps run on a copy in which kept positions are noisy too.
        self._noisy = torch.where(self.free, self.x, p.corrupt(self.x, self.t, streams))
        self.diffusion, self._sampler, self._streams, self._guesses = diffusion, sampler, streams, guesses
        # Each entry is a time to step to, and whether the step is then undone.
        tries = range(sampler.correctors, -1, -1)
        self._plan = deque((s, left > 0) for _, s in pairwise(times) for left in tries)

    @property
    def done(self) -> bool:
        return not self._plan

    @torch.no_grad()
    def advance(self, logits: Tensor) -> Frame:
        """Given the logits for the present state, return its frame and take one step."""
        p, x, t = self.diffusion.corruption, self._noisy, self.t
        logits = self.diffusion.joint(logits, x, t)
        frame = self._frame(logits) if self._guesses else Frame(t, self.x, self.x)
        s, undo = self._plan.popleft()
        moved = self._sampler.step(p, logits, x, s, t, self.free, self._streams)
        if undo:
            moved, s = p.advance(moved, s, t, self._streams), t
        self._noisy, self.x, self.t = moved, torch.where(self.free, moved, self.x), s
        return frame

    def end(self) -> Frame:
        return Frame(self.t, self.x, self.x)

    def _frame(self, logits: Tensor) -> Frame:
        belief = log_belief(self.diffusion.corruption, logits, self._noisy, self.t).softmax(-1)
        if not self.diffusion.ordered:
            chance, mode = belief.max(-1)
            return Frame(self.t, self.x, mode.where(self.free, self.x), chance.where(self.free, 1))
        levels = torch.arange(belief.shape[-1], dtype=belief.dtype, device=belief.device)
        with torch.autocast(belief.device.type, enabled=False):
            return Frame(self.t, self.x, (belief @ levels).round().long().where(self.free, self.x))

    def frames(self, predict: Callable[[], Tensor]) -> Iterator[Frame]:
        return (frames[0] for frames in lockstep([self], lambda _: [predict()]))


def unless_repeated(network: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Reuses the last output for an equal input, as after a step that revealed nothing."""
    last: list[Tensor] = []

    def call(seen: Tensor) -> Tensor:
        if not (last and torch.equal(seen, last[0])):
            last.clear()
            last.extend((seen, network(seen)))
        return last[1]

    return call


@torch.no_grad()
def lockstep(
    chains: Sequence[Chain],
    predict: Callable[[Sequence[Chain]], Sequence[Tensor]],
    times: Sequence[Sequence[int]] | None = None,
) -> Iterator[list[Frame]]:
    """A frame of every chain at each tick, with one call of `predict` for all that move.

    `times` gives each chain's time at each tick. Where one repeats, that chain waits.
    """
    frames = [chain.end() for chain in chains]
    for tick in count() if times is None else range(len(times[0])):
        due = [i for i in range(len(chains)) if times is None or not tick or times[i][tick] != times[i][tick - 1]]
        moving = [i for i in due if not chains[i].done]
        logits = dict(zip(moving, predict([chains[i] for i in moving]) if moving else (), strict=True))
        for i in due:
            frames[i] = chains[i].advance(logits[i]) if i in logits else chains[i].end()
        yield list(frames)
        if times is None and not moving:
            return
