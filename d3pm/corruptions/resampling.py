"""Q_t = (1 - beta_t) I + beta_t 1 pi: uniform and absorbing noise and their mixtures, in closed form."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import checks, schedules
from ..draws import Source, categorical, precise, send, uniform
from . import closed_forms, tiles
from .base import Corruption, chosen_betas, flat
from .closed_forms import Odds, ResamplingJump

KEPT = 4096  # spans whose scalars are kept
RUN = 32  # steps of a trajectory that are drawn together


class Resampling(Corruption):
    """With probability beta_t, replace the state by a draw from `prior`. The default schedule is 1/(T - t + 1).

    Nothing of size K x K is built unless `matrix` is asked for it.
    """

    grid = "ends"
    spiked = True
    _tabulated = False
    _jumps: Callable[..., tuple[ResamplingJump, ResamplingJump]]

    def __init__(self, prior: Any, betas: Any = None, *, steps: int | None = None) -> None:
        self._prior = checks.distributions("prior", prior)
        self.betas = chosen_betas(betas, steps, schedules.inverse)
        super().__init__(len(self._prior), len(self.betas))
        # abar_t / abar_s would be 0/0 after a beta of 1, so those steps are counted apart.
        total = self.betas == 1
        clock = torch.stack([torch.log1p(-self.betas.masked_fill(total, 0)), total.double()], 1)
        self._clock = F.pad(clock.cumsum(0), (0, 0, 1, 0))
        self._copies: dict[tuple[str, torch.device, torch.dtype], Tensor] = {}
        self._made: dict[tuple[Any, ...], Any] = {}

    @property
    def prior(self) -> Tensor:
        return self._prior.clone()

    def _copy(self, name: str, device: torch.device, dtype: torch.dtype) -> Tensor:
        if (name, device, dtype) not in self._copies:
            with torch.inference_mode(False):
                self._copies[name, device, dtype] = send(getattr(self, name), device, dtype)
        return self._copies[name, device, dtype]

    def _reused[Made](self, make: Callable[[Tensor, Tensor, Tensor], Made], s: Tensor, t: Tensor, like: Tensor) -> Made:
        """A sampler asks for the same few scalars again and again. `lru_cache` would keep the corruption alive."""
        if t.numel() > 1 or not t.is_cpu:
            return make(s, t, like)
        key = (make.__name__, int(s), int(t), like.device, like.dtype)
        if (made := self._made.get(key)) is None:
            if len(self._made) >= KEPT:
                self._made.clear()
            with torch.inference_mode(False):
                made = self._made[key] = make(s, t, like)
        return made

    def _jump(self, s: Tensor, t: Tensor, like: Tensor) -> ResamplingJump:
        return self._reused(self._span, s, t, like)

    def _span(self, s: Tensor, t: Tensor, like: Tensor) -> ResamplingJump:
        clock = self._copy("_clock", t.device, precise(t.device))
        log_keep, wipes = (clock[t] - clock[s]).split(1, -1)
        log_keep = log_keep.masked_fill(wipes > 0, -math.inf)
        keep, move = send(torch.stack([log_keep.exp(), log_keep.expm1().abs_()]), like.device, like.dtype)
        return ResamplingJump(keep, move, self._copy("_prior", like.device, like.dtype))

    def trajectory(self, x0: Tensor, times: Sequence[int], generator: Source = None) -> Iterator[Tensor]:
        """Where a position lands does not depend on where it was, so a run of steps is drawn at once."""
        if not self.shared:
            yield from super().trajectory(x0, times, generator)
            return
        x, grid = self._states("x0", x0, padded=True), torch.tensor([0, *times], device="cpu")
        for s, t in zip(grid[:-1].split(RUN), grid[1:].split(RUN), strict=True):
            u = uniform(x[..., None].expand(*x.shape, len(t)), generator).movedim(-1, 0).contiguous()
            landings = self._map(self._advance, s, t, torch.full_like(u, -1, dtype=torch.long), u, closed=True)
            for stayed, landing in zip((landings < 0) | (x < 0), landings, strict=True):
                yield (x := torch.where(stayed, x, landing))

    def _advance(self, s: Tensor, t: Tensor, xs: Tensor, u: Tensor) -> Tensor:
        jump = self._jump(s, t, u)
        return torch.where(u <= jump.move, categorical(jump.prior, (u / jump.move).clamp_max(1)), xs)

    def _step(self, s: Tensor, t: Tensor, xt: Tensor, logits: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Only at the unsettled positions, unless a GPU would have to wait for the host to find them."""
        if not xt.is_cpu or not xt.numel():
            return tiles.apply(super()._step, s, t, (xt, logits, u, v), self.num_states, self._tabulated)
        (unsettled,) = self._unsettled(s, t, xt, u).flatten().nonzero(as_tuple=True)
        xs = xt.flatten().clone()
        for (index,) in tiles.cut(self.num_states, unsettled) if len(unsettled) else ():
            # One group, or else a group for each position, with its row's times.
            axis, times = (0, (s, t)) if len(t) == 1 else (1, (s[index // xt.shape[1]], t[index // xt.shape[1]]))
            x, r, moving, drawing = (
                each.flatten(0, 1).index_select(0, index).unsqueeze(axis) for each in (xt, logits, u, v)
            )
            belief = self._jump(torch.zeros_like(times[1]), times[1], r).weigh_(r, x).softmax(-1)
            xs[index] = self._bridge(*times, categorical(belief, drawing), x, moving).flatten()
        return xs.view(xt.shape)

    def _bridge(self, s: Tensor, t: Tensor, x0: Tensor, xt: Tensor, u: Tensor) -> Tensor:
        return self._reused(self._odds, s, t, u).bridge(x0, xt, u)

    def _unsettled(self, s: Tensor, t: Tensor, xt: Tensor, u: Tensor) -> Tensor:
        return self._reused(self._odds, s, t, u).unsettled(xt, u)

    def _odds(self, s: Tensor, t: Tensor, like: Tensor) -> Odds:
        return Odds(*self._jumps(s, t, like), self.sink is not None)

    def _kl(
        self, s: Tensor, t: Tensor, xt: Tensor, x0: Tensor, logits: Tensor, with_gradient: bool
    ) -> tuple[Tensor, ...]:
        jumps = self._jumps(s, t, logits)
        if self.sink is None:
            return closed_forms.kl(logits, x0, xt, *jumps, with_gradient)
        return closed_forms.absorbing_kl(logits, x0, xt, *jumps, with_gradient, self.sink)

    def prior_kl(self, x0: Tensor) -> Tensor:
        jump = self._jump(torch.tensor([0]), torch.tensor([self.num_steps]), self._prior)
        keep, move, prior = jump.keep[0], jump.move[0], jump.prior
        own = keep + move * prior
        nats = closed_forms.weighted(own, (own / prior).log()) + torch.xlogy(move * (1 - prior), move)
        return send(nats.clamp_min(0), x0.device, precise(x0.device))[self._states("x0", x0)]

    def _information(self, t: Tensor, source: Tensor) -> Tensor:
        jump = self._jump(torch.zeros_like(t), t, source)
        return schedules.resampling_information(jump.keep[0, 0], source, jump.prior)


class Uniform(Resampling):
    """Resample from all K states. The default schedule is the cosine, with its last step made complete if need be."""

    grid = "cosine"

    def __init__(self, num_states: int, betas: Any = None, *, steps: int | None = None) -> None:
        def default(steps: int) -> Tensor:
            betas = schedules.cosine(steps)
            if (1 - betas).prod() * math.log2(num_states) > 1e-4:  # a bound on L_T in bits
                betas[-1] = 1
            return betas

        super().__init__(flat(num_states), chosen_betas(betas, steps, default))


class MaskUniform(Resampling):
    """Appendix A.2.6: a corrupted position goes to `state` with probability `mask_share`, or else to any state.

    `state` and `mask` are as for `Absorbing`.
    """

    def __init__(
        self,
        num_states: int,
        betas: Any = None,
        *,
        mask_share: float = 2 / 3,
        state: int | None = None,
        mask: bool | None = None,
        steps: int | None = None,
    ) -> None:
        if not 0 <= mask_share <= 1:
            raise ValueError(f"mask_share must lie in [0, 1], got {mask_share}")
        prior = flat(num_states) * (1 - mask_share)
        self.state = num_states - 1 if state is None else checks.integer("state", state, 0, num_states - 1)
        self.mask = self.state if (state is None if mask is None else mask) else None
        prior[self.state] += mask_share
        super().__init__(prior, betas, steps=steps)


class Absorbing(MaskUniform):
    """Move to one state and stay there. By default that is the last, and is a mask: data never holds it.

    A `state` that you name is an ordinary one, such as grey, unless you add `mask=True`.
    """

    def __init__(
        self,
        num_states: int,
        betas: Any = None,
        *,
        state: int | None = None,
        mask: bool | None = None,
        steps: int | None = None,
    ) -> None:
        super().__init__(num_states, betas, mask_share=1, state=state, mask=mask, steps=steps)


class Bert(MaskUniform):
    """BERT as diffusion of one step (section 4): it masks a share of the positions and replaces another at random."""

    def __init__(self, num_states: int, masked: float = 0.1, replaced: float = 0.05, *, state: int | None = None):
        if min(masked, replaced) < 0 or not 0 < masked + replaced <= 1:
            raise ValueError(f"masked and replaced must be shares that sum to at most 1, got {masked} and {replaced}")
        super().__init__(
            num_states, [masked + replaced], mask_share=masked / (masked + replaced), state=state, mask=True
        )
