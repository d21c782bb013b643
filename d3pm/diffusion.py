"""A denoiser, a corruption and a reverse form, bound together so that loss, bound and sampler agree."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from . import bounds, checks, losses, schedules
from .corruptions import Corruption
from .corruptions.jump import unstuck
from .corruptions.tiles import Time
from .draws import Source, Streams, precise, send
from .sampling import Chain, Frame, Sampler

Seed = int | Sequence[int] | None
Context = dict[str, Tensor] | None

REMOTE = math.log(1e-100)  # the mixture form drops origins less likely than this, whose tables are cut short


@dataclass(frozen=True)
class Diffusion:
    """`denoiser(xt, t, **context)` maps states (B, ...) and times (B,) to logits (B, ..., K).

    If the corruption has a mask, its logit may be left out, and is ignored if not. `context` is a dict of tensors
    with a row for each datum, such as labels.
    """

    denoiser: Callable[..., Tensor]
    corruption: Corruption
    form: Literal["joint", "mixture"] = "joint"
    ordered: bool = False  # a frame's guess is the belief's mean, and not its mode
    local_times: bool = False  # the denoiser takes t of x's shape too, so it can be told that known positions are at 0
    guard_mask: bool = True  # False for a denoiser that knows best which states its data holds
    ragged: bool = False  # the denoiser takes rows of any length, so the bound need not pay for their padding

    def __post_init__(self) -> None:
        if self.form not in ("joint", "mixture"):
            raise ValueError(f"form must be 'joint' or 'mixture', got {self.form!r}")

    def predict(self, xt: Tensor, t: Time, context: Context = None) -> Tensor:
        """The denoiser's logits, over all K states."""
        times = send(t, xt.device) if isinstance(t, Tensor) else torch.full((), t, device=xt.device)
        return self._pad(self.denoiser(xt, times if times.ndim else times.expand(len(xt)), **(context or {})), xt)

    def _pad(self, logits: Tensor, xt: Tensor) -> Tensor:
        """Logits over all K states that give the mask no mass."""
        size, mask = self.corruption.num_states, self.corruption.mask if self.guard_mask else None
        if mask is not None and logits.shape == (*xt.shape, size - 1):
            return with_mask(logits, mask)
        checks.shape("the denoiser's logits", logits, (*xt.shape, size))
        return logits if mask is None else logits.index_fill(-1, torch.full((1,), mask, device=xt.device), -math.inf)

    def _check_data(self, x0: Tensor, valid: Tensor | None) -> None:
        mask = self.corruption.mask
        checks.integers("x0", x0, 0, self.corruption.num_states - 1)
        if self.guard_mask and mask is not None and x0.is_cpu and losses.average((x0 == mask).float(), valid) > 0:
            raise ValueError(
                f"x0 holds the mask, {mask}. Add a state for the mask, or pass state={mask} if it is data."
            )

    def joint(self, logits: Tensor, xt: Tensor, t: Time) -> Tensor:
        """Logits whose joint form is this diffusion's reverse step: for the mixture form, r / e where e > 0."""
        if self.form == "joint":
            return logits
        log_e = self.corruption.log_evidence(xt, t, precise(xt.device))
        return unstuck((logits - log_e).masked_fill(log_e < REMOTE, -math.inf), xt)

    def reverse(self, xt: Tensor, s: Time, t: Time, context: Context = None) -> Tensor:
        """p(x_s | x_t): (B, ..., K) probabilities."""
        logits = self.predict(xt, t, context)
        return self.corruption.reverse(self.joint(logits, xt, t), xt, s, t).to(logits.dtype)

    def loss(
        self,
        x0: Tensor,
        ce_weight: float = 0.0,
        *,
        t: Time | None = None,
        valid: Tensor | None = None,
        context: Context = None,
        generator: Source = None,
    ) -> Tensor:
        """The paper's hybrid loss, equation 5: one term of the bound plus `ce_weight` times -log r[x_0].

        In nats, averaged over the `valid` positions. Times are spread evenly over 1..T unless given.
        """
        p = self.corruption
        if not 0 <= ce_weight < math.inf:
            raise ValueError(f"ce_weight must be finite and at least 0, got {ce_weight}")
        self._check_data(x0, valid)
        t = losses.stratified_times(len(x0), p.num_steps, generator) if t is None else t
        checks.integers("t", torch.as_tensor(t), 1, p.num_steps)
        xt = p.corrupt(x0, t, generator)
        logits = self.predict(xt, t, context)
        nats = p.kl(self.joint(logits, xt, t), x0, xt, t - 1, t)
        if ce_weight:
            nats = nats + ce_weight * losses.cross_entropy(logits, x0)
        return losses.average(nats, valid)

    def bound(
        self,
        x0: Tensor,
        *,
        steps: int | None = None,
        grid: str | Sequence[int] | None = None,
        draws: int = 8,
        valid: Tensor | None = None,
        context: Context = None,
        batch_size: int = 32,
        seed: Seed = 0,
    ) -> bounds.Bound:
        """Equation 1 in bits a position, on the grid that the sampler takes for `steps` (None: all T).

        Each datum is scored at `draws` of the grid's steps, or at every one if there are no more than that.
        """
        self._check_data(x0, valid)
        times = schedules.time_grid(self.corruption, self.corruption.num_steps, steps, grid)
        return bounds.estimate(self, x0, times, draws, valid, context or {}, batch_size, streams(seed, "bound"))

    def chain(
        self,
        xt: Tensor,
        t: int,
        *,
        steps: int | None = None,
        grid: str | Sequence[int] | None = None,
        known: Tensor | None = None,
        seed: Seed = None,
        guesses: bool = True,
        **options: Any,
    ) -> Chain:
        """A reverse trajectory that has not started. `options` are the fields of `Sampler`.

        `known` holds the clean state of each position that is to stay fixed, and -1 at the others.
        """
        times = schedules.time_grid(self.corruption, t, steps, grid)
        return Chain(self, xt, times, Sampler(**options), known, streams(seed, "chain"), guesses)

    def denoise(self, xt: Tensor, t: int, *, context: Context = None, **options: Any) -> Iterator[Frame]:
        """Frames from x_t down to x_0, both included. Takes the options of `chain`."""
        chain = self.chain(xt, t, **options)
        return chain.frames(
            lambda: self.predict(chain.x, chain.t * chain.free if self.local_times else chain.t, context)
        )

    def sample(
        self, shape: Sequence[int], *, device: torch.device | str | None = None, seed: Seed = None, **options: Any
    ) -> Tensor:
        """New data of `shape`, batch first, by default on the denoiser's device. Takes the options of `denoise`."""
        if device is None and isinstance(self.denoiser, torch.nn.Module):
            device = next((weight.device for weight in self.denoiser.parameters()), None)
        noise = self.corruption.draw_prior(torch.empty(*shape, device=device), streams(seed, "prior"))
        options["guesses"] = False
        frames = self.denoise(noise, self.corruption.num_steps, seed=seed, **options)
        return deque(frames, maxlen=1)[0].x


def with_mask(logits: Tensor, mask: int) -> Tensor:
    """Logits of the clean states, with the mask's put in its place."""
    return torch.cat([logits[..., :mask], torch.full_like(logits[..., :1], -math.inf), logits[..., mask:]], -1)


def streams(seed: Seed, purpose: str) -> Streams:
    """Without a seed, torch's global generator supplies one."""
    return Streams(int(torch.randint(2**62, ())) if seed is None else seed, purpose)
