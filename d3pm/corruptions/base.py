"""The interface of every corruption. A subclass supplies its prior and `_jump`; closed forms are optional.

benchmarks/textbook.py has the same formulas with every matrix written out. Read that first: it is the tests' oracle.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .. import checks, plots
from ..draws import Source, categorical, precise, send, uniform
from ..kernels import softmax_
from . import tiles
from .jump import Jump, divergence, floor, normalise, or_stay, pick, stuck, unstuck
from .tiles import Time

DEFAULT_STEPS = 1000


class Corruption(ABC):
    """A Markov chain on states 0..K-1 that acts on each position by itself, over times 0..T.

    States are integer tensors with the batch first. `s` <= `t` are ints, or tensors of shape (B,) or of x's shape.
    Padding, which is -1, stays as it is in every draw.
    """

    grid = "linear"  # the time grid that samplers use unless told another
    mask: int | None = None  # a state that data never holds
    shared = True  # every position follows the same chain
    spiked = False  # the evidence is flat, but for a spike at x_t
    _tabulated = True  # a jump costs a table, so positions with equal times should share one

    def __init__(self, num_states: int, num_steps: int) -> None:
        self.num_states = checks.integer("num_states", num_states, 2)
        self.num_steps = checks.integer("steps", num_steps, 1)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(num_states={self.num_states}, steps={self.num_steps})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """In Jupyter: Qbar_t, with a slider over t. A chain that differs by position has no one matrix."""
        return plots.matrix(self)._repr_mimebundle_() if self.shared else {}

    @property
    @abstractmethod
    def prior(self) -> Tensor:
        """p(x_T): (K,), float64."""

    @cached_property
    def sink(self) -> int | None:
        """The state that absorbs all others in the end, if there is one."""
        return int(self.prior.argmax()) if self.prior.max() == 1 else None

    def survival(self, t: int) -> float:
        """For an absorbing chain, abar_t: the chance that a position has not been absorbed by time t."""
        assert self.sink is not None
        other = torch.tensor([int(self.sink == 0)])
        return 1 - float(self.transition(other, 0, t)[0, self.sink])

    @abstractmethod
    def _jump(self, s: Tensor, t: Tensor, like: Tensor) -> Jump:
        """Q_{s>t} for times of shape (G,), in the dtype and on the device of `like`."""

    def matrix(self, s: Time, t: Time) -> Tensor:
        """Q_{s>t}, (K, K) in float64, or (B, K, K) for times (B,). Q_t is matrix(t - 1, t), Qbar_t is matrix(0, t)."""
        batch = next((time.shape for time in (s, t) if isinstance(time, Tensor) and time.ndim), ())
        states = torch.arange(self.num_states).expand(*batch, -1)
        return self.transition(states, s, t)

    def transition(self, xs: Tensor, s: Time, t: Time) -> Tensor:
        """q(x_t | x_s), rows of Q_{s>t}. (B, ...) -> (B, ..., K), float64."""
        xs = self._states("xs", xs)
        return self._map(lambda s, t, x: self._jump(s, t, _like(x)).rows(x), s, t, xs)

    def corrupt(self, x0: Tensor, t: Time, generator: Source = None) -> Tensor:
        """A draw of x_t given x_0, equation 3."""
        return self.advance(self._states("x0", x0, padded=True), 0, t, generator)

    def advance(self, xs: Tensor, s: Time, t: Time, generator: Source = None) -> Tensor:
        """A draw of x_t given x_s. Successive calls follow one trajectory."""
        xs = self._states("xs", xs, padded=True)
        return _keeping_padding(xs, lambda x: self._map(self._advance, s, t, x, uniform(x, generator), closed=True))

    def trajectory(self, x0: Tensor, times: Sequence[int], generator: Source = None) -> Iterator[Tensor]:
        """The states along one forward path, at each of the rising `times`."""
        for s, t in pairwise([0, *times]):
            yield (x0 := self.advance(x0, s, t, generator))

    def draw_prior(self, like: Tensor, generator: Source = None) -> Tensor:
        """A draw of x_T with the shape and device of `like`."""
        return categorical(send(self.prior, like.device, precise(like.device)), uniform(like, generator))

    def evidence(self, xt: Tensor, t: Time) -> Tensor:
        """e(k) = Qbar_t[k, x_t]: how likely each clean state is to have produced x_t. (B, ..., K), float64."""
        return self._map(lambda s, t, x: self._jump(s, t, _like(x)).columns(x), 0, t, self._states("xt", xt))

    def log_evidence(self, xt: Tensor, t: Time, dtype: torch.dtype = torch.float32) -> Tensor:
        """log e, which keeps the tails that e itself loses in float32."""
        xt = self._states("xt", xt)
        return self._map(lambda s, t, x: self._jump(s, t, _like(x, dtype)).log_columns(x), 0, t, xt)

    def summarise(self, xt: Tensor, t: Time, basis: Tensor, *, floor: bool = False) -> Tensor:
        """w @ basis, then the largest entry of w, where w is the evidence normalised over the first C states.

        (B, ...), (C, F) -> (B, ..., F + 1). This is all that an evidence-fed network sees.
        `floor` appends the smallest entry of w.
        """
        xt = self._states("xt", xt)
        seen = self._map(lambda s, t, x: self._jump(s, t, basis).summarise(x, basis), 0, t, xt, closed=True)
        return seen if floor else seen[..., :-1]

    def belief(self, logits: Tensor, xt: Tensor, t: Time) -> Tensor:
        """p(x_0 | x_t): r e, normalised. (B, ..., K). Where r rules out every origin, it is all on x_t."""
        xt = self._states("xt", xt)
        logits = self._logits(logits, xt)
        return self._map(self._belief, 0, t, xt, logits, closed=True) if xt.numel() else logits

    def posterior(self, x0: Tensor, xt: Tensor, s: Time, t: Time) -> Tensor:
        """q(x_s | x_t, x_0), equation 3. (B, ...) -> (B, ..., K), float64; all zero where x_0 cannot produce x_t.

        The factor from x_t is a column of Q_{s>t}, not a row: the two differ for absorbing noise.
        """

        def work(s: Tensor, t: Tensor, x0: Tensor, xt: Tensor) -> Tensor:
            before, between = self._jumps(s, t, _like(xt))
            return normalise(before.rows(x0) * between.columns(xt))

        return self._map(work, s, t, *self._pair(x0, xt))

    def bridge(self, x0: Tensor, xt: Tensor, s: Time, t: Time, generator: Source = None) -> Tensor:
        """A draw from `posterior`. Where x_0 cannot have produced x_t, that stays as it is."""
        xt = self._states("xt", xt, padded=True)
        x0 = checks.shape("x0", self._states("x0", x0, padded=True), xt.shape).clamp_min(0)
        return _keeping_padding(xt, lambda x: self._map(self._bridge, s, t, x0, x, uniform(x, generator), closed=True))

    def unsettled(self, xt: Tensor, s: Time, t: Time, u: Tensor) -> Tensor:
        """False where `bridge`, given the uniform number u, leaves x_t alone whatever x_0 is."""
        return self._map(self._unsettled, s, t, self._states("xt", xt), u, closed=True)

    def reverse(self, logits: Tensor, xt: Tensor, s: Time, t: Time) -> Tensor:
        """p(x_s | x_t) in the joint form, equation 4, at s = 0 too. (B, ..., K), (B, ...) -> (B, ..., K).

        Where the logits rule out every state that could have produced x_t, it stays as it is.
        """

        def work(s: Tensor, t: Tensor, xt: Tensor, logits: Tensor) -> Tensor:
            r = logits.to(precise(xt.device)).softmax(-1)
            before, between = self._jumps(s, t, r)
            return normalise(or_stay(before.push(r) * between.columns(xt), xt))

        xt = self._states("xt", xt)
        return self._map(work, s, t, xt, self._logits(logits, xt)).to(logits.dtype)

    def step(self, logits: Tensor, xt: Tensor, s: Time, t: Time, generator: Source = None) -> Tensor:
        """A draw from `reverse`, as the ancestral sampler makes it: x_0 from the `belief`, then a `bridge`."""
        xt = self._states("xt", xt, padded=True)
        more = self._logits(logits.detach(), xt), uniform(xt, generator), uniform(xt, generator)
        return _keeping_padding(xt, lambda x: self._map(self._step, s, t, x, *more, closed=True))

    def kl(self, logits: Tensor, x0: Tensor, xt: Tensor, s: Time, t: Time) -> Tensor:
        """KL(posterior || reverse) in nats at each position, one term of equation 1. Differentiable in the logits."""
        x0, xt = self._pair(x0, xt)
        with_gradient = logits.requires_grad and torch.is_grad_enabled()

        def run(logits: Tensor) -> Any:
            return self._map(lambda *tile: self._kl(*tile, with_gradient), s, t, xt, x0, logits, closed=True)  # type: ignore[call-arg]

        logits = self._logits(logits, xt)
        return _KnownGradient.apply(logits, run) if with_gradient else run(logits.detach())[0]

    def prior_kl(self, x0: Tensor) -> Tensor:
        """L_T = KL(q(x_T | x_0) || prior) in nats at each position. Infinite if the chain can end outside the prior."""
        states, index = self._states("x0", x0).cpu().unique(return_inverse=True)

        def work(s: Tensor, t: Tensor, x: Tensor) -> Tensor:
            return relative_entropy(self._jump(s, t, _like(x)).rows(x), self.prior)

        return send(self._final(work, states), x0.device, precise(x0.device))[index]

    def information(self, t: Time, marginal: Tensor | None = None) -> Tensor:
        """I(x_0; x_t) in bits at one position, for a time or a list of times (n,). The default marginal is flat.

        Exact up to 1,024 states, and estimated from 128 rows beyond.
        """
        source = self._marginal(marginal)
        times = checks.integers("t", torch.as_tensor(t).cpu(), 0, self.num_steps)
        nats = torch.stack([self._information(time[None], source) for time in times.flatten()])
        return nats.view(times.shape).clamp_min(0) / math.log(2)

    # What follows works on tiles: times (G,), states (G, N), logits (G, N, K).

    def _advance(self, s: Tensor, t: Tensor, xs: Tensor, u: Tensor) -> Tensor:
        return categorical(self._jump(s, t, _like(xs, torch.float32)).rows(xs), u)

    def _bridge(self, s: Tensor, t: Tensor, x0: Tensor, xt: Tensor, u: Tensor) -> Tensor:
        before, between = self._jumps(s, t, _like(xt, torch.float32))
        if xt.is_cpu and xt.numel():  # logarithms are for unlikely pairs, which a GPU would have to stop to look for
            weights = before.rows(x0).mul_(between.columns(xt))
            if float(weights.amax(-1).min()) > floor(weights.dtype) ** 0.5:
                return categorical(weights, u)
        return categorical(unstuck(before.log_rows(x0).add_(between.log_columns(xt)), xt).softmax(-1), u)

    def _unsettled(self, s: Tensor, t: Tensor, xt: Tensor, u: Tensor) -> Tensor:
        return torch.ones_like(xt, dtype=torch.bool)

    def _step(self, s: Tensor, t: Tensor, xt: Tensor, logits: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """The joint form is the posterior under x_0 drawn from r e, so it needs no matrix product."""
        belief = self._belief(torch.zeros_like(t), t, xt, logits)
        x0, stays = categorical(belief, v), stuck(logits, belief, xt)
        del belief  # the bridge needs its room in the cache
        return xt.where(stays, self._bridge(s, t, x0, xt, u))

    def _belief(self, s: Tensor, t: Tensor, xt: Tensor, logits: Tensor) -> Tensor:
        return softmax_(self._jump(s, t, logits).weigh(logits, xt))

    def _kl(
        self, s: Tensor, t: Tensor, xt: Tensor, x0: Tensor, logits: Tensor, with_gradient: bool
    ) -> tuple[Tensor, ...]:
        """The KL and, if asked for, its gradient."""
        widest = logits.dtype == precise(xt.device)
        # float32 is tried on the CPU alone: a GPU would have to wait for the host to learn whether it was enough.
        if xt.is_cpu or widest:
            value, gradient, unsure = divergence(logits, x0, xt, *self._jumps(s, t, logits), with_gradient)
            if xt.is_cpu and not unsure.any():
                return (value,) if gradient is None else (value, gradient)
        if not widest:
            return tuple(part.to(logits.dtype) for part in self._kl(s, t, xt, x0, logits.double(), with_gradient))
        # Out of range, and no second try: give the belief's cross-entropy, which is never below the KL.
        belief = self._jump(torch.zeros_like(t), t, logits).log_columns(xt).add_(logits).log_softmax(-1)
        value = torch.where(unsure, -pick(belief, x0), value)
        if gradient is None:
            return (value,)
        coarse = belief.exp_().scatter_add_(-1, x0[..., None], -torch.ones_like(value)[..., None])
        return value, torch.where(unsure[..., None], coarse, gradient)

    def _information(self, t: Tensor, source: Tensor) -> Tensor:
        jump = self._jump(torch.zeros_like(t), t, source)
        states, weights = representatives(source)
        return weights @ relative_entropy(jump.rows(states[None]), jump.push(source[None, None]))[0]

    def _jumps(self, s: Tensor, t: Tensor, like: Tensor) -> tuple[Jump, Jump]:
        return self._jump(torch.zeros_like(s), s, like), self._jump(s, t, like)

    def _times(self, s: Time, t: Time, x: Tensor) -> tuple[Tensor, Tensor]:
        return tiles.times(s, t, x, self.num_steps)

    def _map(self, work: Callable[..., Any], s: Time, t: Time, x: Tensor, *more: Tensor, closed: bool = False) -> Any:
        # Without tables, some work has a closed form, which makes nothing K wide or cuts that up itself.
        width = 1 if closed and not self._tabulated else self.num_states
        return tiles.apply(work, *self._times(s, t, x), (x, *more), width, self._tabulated)

    def _final(self, work: Callable[..., Tensor], states: Tensor) -> Tensor:
        """`work` on Qbar_T, which is the same at every position."""
        times = tiles.times(0, self.num_steps, states, self.num_steps)
        return tiles.apply(work, *times, (states,), self.num_states, self._tabulated)

    def _states(self, name: str, x: Tensor, padded: bool = False) -> Tensor:
        return checks.integers(name, x, -1 if padded else 0, self.num_states - 1)

    def _pair(self, x0: Tensor, xt: Tensor) -> tuple[Tensor, Tensor]:
        xt = self._states("xt", xt)
        return checks.shape("x0", self._states("x0", x0), xt.shape), xt

    def _logits(self, logits: Tensor, xt: Tensor) -> Tensor:
        if not logits.is_floating_point():
            raise ValueError(f"logits must be floating point, got {logits.dtype}")
        checks.shape("logits", logits, (*xt.shape, self.num_states))
        return logits.to(torch.promote_types(logits.dtype, torch.float32))

    def _marginal(self, marginal: Tensor | None) -> Tensor:
        return padded_marginal(marginal, self.num_states)


class _KnownGradient(torch.autograd.Function):
    """A value a position whose gradient was worked out with it, while the tile was in the cache."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, run: Callable[[Tensor], tuple[Tensor, Tensor]]) -> Tensor:
        (value, ctx.gradient), ctx.run = run(logits), run
        ctx.save_for_backward(logits)
        return value.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        """In the gradient's own memory, so a second pass through the same graph must work it out again."""
        gradient, ctx.gradient = ctx.gradient, None
        return (ctx.run(*ctx.saved_tensors)[1] if gradient is None else gradient).mul_(upstream[..., None]), None


def _keeping_padding(x: Tensor, draw: Callable[[Tensor], Tensor]) -> Tensor:
    return draw(x.clamp_min(0)).where(x >= 0, x) if checks.may_be_padded(x) else draw(x)


def _like(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty(0, dtype=dtype or precise(x.device))


def flat(size: int) -> Tensor:
    return torch.full((checks.integer("num_states", size, 2),), 1 / size, dtype=torch.float64)


def padded_marginal(marginal: Tensor | None, size: int) -> Tensor:
    """The data's law over all states; those past its end, such as a mask, get no mass."""
    source = flat(size) if marginal is None else checks.distributions("marginal", marginal)
    if len(source) > size:
        raise ValueError(f"marginal must have at most {size} entries, got {len(source)}")
    return torch.nn.functional.pad(source, (0, size - len(source)))


def relative_entropy(p: Tensor, q: Tensor) -> Tensor:
    return (torch.xlogy(p, p) - torch.xlogy(p, q)).sum(-1).clamp_min(0)


def representatives(source: Tensor) -> tuple[Tensor, Tensor]:
    """States and weights to average over: all that have mass, or 128 quantiles of a large vocabulary."""
    if len(source) <= 1024:
        states = source.nonzero()[:, 0]
        return states, source[states]
    order = source.argsort(stable=True)
    quantiles = (torch.arange(128, dtype=torch.float64) + 0.5) / 128
    states, counts = order[categorical(source[order], quantiles)].unique(return_counts=True)
    return states, counts.double() / 128


def chosen_betas(betas: Any, steps: int | None, default: Callable[[int], Tensor], high: float = 1.0) -> Tensor:
    """The user's betas, checked, or the default ones for `steps`."""
    if betas is None:
        return default(checks.integer("steps", DEFAULT_STEPS if steps is None else steps, 1))
    betas = checks.betas(betas, high)
    if steps not in (None, len(betas)):
        raise ValueError(f"steps is {steps}, but there are {len(betas)} betas")
    return betas
