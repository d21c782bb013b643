"""Q_t = (1 - beta_t) I + beta_t 1 pi: uniform and absorbing noise and their mixtures, in closed form."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import checks, schedules
from ..draws import categorical, precise, send
from .base import Corruption, chosen_betas, flat
from .jump import Jump, pick


class ResamplingJump(Jump):
    """keep I + move 1 pi, with `keep` and `move` of shape (G, 1)."""

    def __init__(self, keep: Tensor, move: Tensor, prior: Tensor) -> None:
        super().__init__(len(prior), prior)
        self.keep, self.move, self.prior = keep, move, prior

    def push(self, r: Tensor) -> Tensor:
        return self.keep[..., None] * r + self.move[..., None] * r.sum(-1, keepdim=True) * self.prior

    def pull(self, v: Tensor) -> Tensor:
        return self.keep[..., None] * v + (self.move * (v @ self.prior))[..., None]

    def log_columns(self, x: Tensor) -> Tensor:
        other = (self.move * self.prior[x])[..., None]
        return other.log().repeat(1, 1, self.size).scatter_(-1, x[..., None], (other + self.keep[..., None]).log())

    def summarise(self, x: Tensor, basis: Tensor) -> Tensor:
        clean = len(basis)
        spike = self.keep * (x < clean)
        share = (spike / (spike + clean * self.move * self.prior[x])).nan_to_num(0)[..., None]
        mean = torch.lerp(basis.mean(0), F.embedding(x.clamp_max(clean - 1), basis), share)
        return torch.cat([mean, share + (1 - share) / clean], -1)


class Resampling(Corruption):
    """With probability beta_t, replace the state by a draw from `prior`. The default schedule is 1/(T - t + 1).

    Nothing of size K x K is built unless `matrix` is asked for it.
    """

    _tabulated = False

    def __init__(self, prior: Any, betas: Any = None, *, steps: int | None = None) -> None:
        self._prior = checks.distributions("prior", prior)
        self.betas = chosen_betas(betas, steps, schedules.inverse)
        super().__init__(len(self._prior), len(self.betas))
        self._single = bool(self._prior.max() == 1)
        # abar_t / abar_s would be 0/0 after a beta of 1, so those steps are counted apart.
        total = self.betas == 1
        clock = torch.stack([torch.log1p(-self.betas.masked_fill(total, 0)), total.double()], 1)
        self._clock = F.pad(clock.cumsum(0), (0, 0, 1, 0))
        self._copies: dict[tuple[str, torch.device, torch.dtype], Tensor] = {}

    @property
    def prior(self) -> Tensor:
        return self._prior.clone()

    def _copy(self, name: str, device: torch.device, dtype: torch.dtype) -> Tensor:
        if (name, device, dtype) not in self._copies:
            with torch.inference_mode(False):
                self._copies[name, device, dtype] = send(getattr(self, name), device, dtype)
        return self._copies[name, device, dtype]

    def _jump(self, s: Tensor, t: Tensor, like: Tensor) -> ResamplingJump:
        clock = self._copy("_clock", t.device, precise(t.device))
        log_keep, wipes = (clock[t] - clock[s]).split(1, 1)
        log_keep = log_keep.masked_fill(wipes > 0, -math.inf)
        keep, move = send(torch.stack([log_keep.exp(), log_keep.expm1().abs()]), like.device, like.dtype)
        return ResamplingJump(keep, move, self._copy("_prior", like.device, like.dtype))

    def _advance(self, s: Tensor, t: Tensor, xs: Tensor, u: Tensor) -> Tensor:
        jump = self._jump(s, t, u)
        return torch.where(u <= jump.move, categorical(jump.prior, (u / jump.move).clamp_max(1)), xs)

    def _step(self, s: Tensor, t: Tensor, xt: Tensor, logits: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """A position stays, takes a draw from r, or takes a draw from pi.

        Mass on x_t can only make it likelier to stay, so most positions are settled without reading their logits.
        """
        before, between = self._jump(torch.zeros_like(s), s, u), self._jump(s, t, u)
        arrival = before.prior[xt]
        most = between.move / (between.move + between.keep * before.move)
        if self._single:  # a draw from pi is x_t again
            most = most * before.keep
        unsettled = (u <= most) & (arrival > 0)
        # Finding them would make a GPU wait for the host, and it has no need to save the work.
        index = unsettled.nonzero(as_tuple=True) if xt.is_cpu and unsettled.sum() * 3 < xt.numel() * 2 else ...
        keep, move, stay, leave = (
            each.expand_as(xt)[index] for each in (before.keep, before.move, between.keep, between.move)
        )
        x, u, v, arrival = xt[index], u[index], v[index], arrival[index]
        r = logits[index].softmax(-1)
        chance = leave * arrival
        chance = chance / (chance + stay * (keep * pick(r, x) + move * arrival))
        moved = torch.where(u <= chance, categorical(before.prior, v), x)
        xs = xt.clone()
        xs[index] = torch.where(u <= chance * keep, categorical(r, v), moved)
        return xs

    def _kl(self, s: Tensor, t: Tensor, xt: Tensor, x0: Tensor, logits: Tensor, slope: bool) -> tuple[Tensor, ...]:
        """The posterior mixes a point at x_0, a point at x_t, and pi. Only the last needs a K-wide sum.

        With f = Qbar_s[x_0, :] and m = r Qbar_s, the KL is E log(f / m) + log(p(x_t) / q(x_t | x_0)).
        """
        before, between = self._jump(torch.zeros_like(s), s, logits), self._jump(s, t, logits)
        prior, keep, move = before.prior, before.keep, before.move
        log_r = logits.log_softmax(-1)
        ends = torch.stack([x0, xt])
        kept = torch.stack([pick(log_r, x0), pick(log_r, xt)]).add_(keep.log())
        arrival = prior[ends]
        noise = move * arrival
        f = noise + keep * (ends == x0)
        log_m = torch.logaddexp(kept, noise.log())
        jumped, stayed = between.move * arrival[1], between.keep * f[1]
        true = jumped + stayed
        weights = torch.stack([keep * jumped, stayed]).div_(true)
        on_prior = move * jumped / true
        if self._single:
            weights[1] += on_prior
        weights.mul_(jumped > 0)  # a state that nothing jumps to has stayed, and the model knows it
        log_stay = between.keep.log()
        log_z = torch.logaddexp(log_m[1] + log_stay, jumped.log())
        value = _weighted(weights, f.log() - log_m).sum(0) + torch.where(jumped > 0, log_z - true.log(), 0)
        r = log_r.exp_() if slope or not self._single else log_r
        if not self._single:
            m = torch.addcmul((move[..., None] * prior).clamp_min(torch.finfo(r.dtype).tiny), keep[..., None], r)
            wide = r / m if slope else m
            log_f = torch.xlogy(prior, prior).sum() + move.log() + _weighted(arrival[0], (f[0] / noise[0]).log())
            value += _weighted(on_prior, log_f - m.log_() @ prior)
        if not slope:
            return (value,)
        # Each piece below is r_k dKL/dr_k; the softmax then takes away r times their sum.
        points = -weights * (kept - log_m).exp_().nan_to_num_(1)
        points[1] += torch.where(jumped > 0, (kept[1] + log_stay - log_z).exp_(), 0)
        total = points.sum(0)[..., None]
        if self._single:
            gradient = r.mul_(-total)
        else:
            wide.mul_(prior).mul_((-on_prior * keep)[..., None])
            gradient = wide.addcmul_(r, total + wide.sum(-1, keepdim=True), value=-1)
        return value, gradient.scatter_add_(-1, ends.permute(1, 2, 0), points.permute(1, 2, 0))

    def prior_kl(self, x0: Tensor) -> Tensor:
        jump = self._jump(torch.tensor([0]), torch.tensor([self.num_steps]), self._prior)
        keep, move, prior = jump.keep[0], jump.move[0], jump.prior
        own = keep + move * prior
        nats = _weighted(own, (own / prior).log()) + torch.xlogy(move * (1 - prior), move)
        return send(nats.clamp_min(0), x0.device, precise(x0.device))[self._states("x0", x0)]

    def _information(self, t: Tensor, source: Tensor) -> Tensor:
        jump = self._jump(torch.zeros_like(t), t, source)
        return schedules.resampling_information(jump.keep[0, 0], source, jump.prior)


def _weighted(weight: Tensor, log: Tensor) -> Tensor:
    """weight * log, with 0 log 0 = 0."""
    return torch.where(weight > 0, weight * log, 0)


class Uniform(Resampling):
    """Resample from all K states. The default schedule is the cosine, with its last step made complete if need be."""

    def __init__(self, num_states: int, betas: Any = None, *, steps: int | None = None) -> None:
        def default(steps: int) -> Tensor:
            betas = schedules.cosine(steps)
            if (1 - betas).prod() * math.log2(num_states) > 1e-4:  # a bound on L_T in bits
                betas[-1] = 1
            return betas

        super().__init__(flat(num_states), chosen_betas(betas, steps, default))


class MaskUniform(Resampling):
    """Appendix A.2.6: a corrupted position goes to `state` with probability `mask_share`, or else to any state."""

    def __init__(
        self,
        num_states: int,
        betas: Any = None,
        *,
        mask_share: float = 2 / 3,
        state: int | None = None,
        steps: int | None = None,
    ) -> None:
        if not 0 <= mask_share <= 1:
            raise ValueError(f"mask_share must lie in [0, 1], got {mask_share}")
        prior = flat(num_states) * (1 - mask_share)
        self.state = num_states - 1 if state is None else checks.integer("state", state, 0, num_states - 1)
        prior[self.state] += mask_share
        super().__init__(prior, betas, steps=steps)


class Absorbing(MaskUniform):
    """Move to `state` and stay there. The default state is the last, where text keeps its mask."""

    def __init__(
        self, num_states: int, betas: Any = None, *, state: int | None = None, steps: int | None = None
    ) -> None:
        super().__init__(num_states, betas, mask_share=1, state=state, steps=steps)


class Bert(MaskUniform):
    """BERT as diffusion of one step (section 4): it masks a share of the positions and replaces another at random."""

    def __init__(self, num_states: int, masked: float = 0.1, replaced: float = 0.05, *, state: int | None = None):
        if min(masked, replaced) < 0 or not 0 < masked + replaced <= 1:
            raise ValueError(f"masked and replaced must be shares that sum to at most 1, got {masked} and {replaced}")
        super().__init__(num_states, [masked + replaced], mask_share=masked / (masked + replaced), state=state)
