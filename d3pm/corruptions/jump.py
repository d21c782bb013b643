"""Q_{s>t} as an operator, and the formulas that need nothing more than that.

Positions are laid out as (G, N): G groups that each have one pair of times, and N positions in a group.
A jump that was built for a single pair serves every group.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from ..kernels import log_


class Jump(ABC):
    def __init__(self, size: int, like: Tensor) -> None:
        self.size, self.dtype, self.device = size, like.dtype, like.device

    @abstractmethod
    def push(self, r: Tensor) -> Tensor:
        """r Q. (G, N, K) -> (G, N, K)."""

    @abstractmethod
    def pull(self, v: Tensor) -> Tensor:
        """Q v. (G, N, K) -> (G, N, K)."""

    def rows(self, x: Tensor) -> Tensor:
        """Q[x, :]. (G, N) -> (G, N, K), in new memory, as are the three below."""
        return self.push(self._one_hot(x))

    def columns(self, x: Tensor) -> Tensor:
        return self.pull(self._one_hot(x))

    def log_rows(self, x: Tensor) -> Tensor:
        return self.rows(x).log_()

    def log_columns(self, x: Tensor) -> Tensor:
        return self.columns(x).log_()

    def weigh(self, logits: Tensor, x: Tensor) -> Tensor:
        """Logits of r times the column of x, or of x alone where that leaves nothing."""
        return unstuck(self.log_columns(x).add_(logits), x)

    def summarise(self, x: Tensor, basis: Tensor) -> Tensor:
        """See `Corruption.summarise`. (G, N), (C, F) -> (G, N, F + 2)."""
        return projected(profile(self.columns(x), x, len(basis)), basis)

    def _one_hot(self, x: Tensor) -> Tensor:
        zeros = torch.zeros(*x.shape, self.size, dtype=self.dtype, device=self.device)
        return zeros.scatter_(-1, x[..., None], 1.0)


def profile(evidence: Tensor, x: Tensor, clean: int) -> Tensor:
    """The evidence normalised over the `clean` states, then its largest and smallest entries.

    A state that the noise cannot have produced was put there, and counts as known.
    """
    w = normalise(or_stay(evidence, x)[..., :clean])
    return torch.cat([w, w.amax(-1, keepdim=True), w.amin(-1, keepdim=True)], -1)


def projected(profiles: Tensor, basis: Tensor) -> Tensor:
    w, extremes = profiles.split_with_sizes([len(basis), 2], -1)
    return torch.cat([w @ basis, extremes], -1)


def normalise(weights: Tensor) -> Tensor:
    """Rows that sum to 1; a row of zeros stays one."""
    total = weights.sum(-1, keepdim=True)
    return weights / total.masked_fill(total == 0, 1)


def or_stay(weights: Tensor, x: Tensor) -> Tensor:
    """Where no state has any weight, give it all to x."""
    empty = weights.sum(-1, keepdim=True) == 0
    return weights if x.is_cpu and not empty.any() else weights.scatter_add(-1, x[..., None], empty.to(weights.dtype))


def pick(values: Tensor, x: Tensor) -> Tensor:
    """values[..., x] at each position."""
    return values.gather(-1, x[..., None])[..., 0]


def look_up(table: Tensor, x: Tensor) -> Tensor:
    """table[x], more quickly."""
    return table.index_select(0, x.reshape(-1)).view(x.shape)


def unstuck(log_weights: Tensor, x: Tensor) -> Tensor:
    """`or_stay` for logarithms."""
    own = pick(log_weights, x)
    if x.is_cpu and not own.isneginf().any():
        return log_weights
    return log_weights.scatter(-1, x[..., None], own.masked_fill(log_weights.amax(-1).isneginf(), 0)[..., None])


def stuck(logits: Tensor, belief: Tensor, xt: Tensor) -> Tensor:
    """Where the belief is in an x_t that the logits rule out, for want of any other origin. There x_t stays."""
    ruled_out = pick(logits, xt).isneginf()
    return ruled_out if xt.is_cpu and not ruled_out.any() else ruled_out & (pick(belief, xt) > 0)


def floor(dtype: torch.dtype) -> float:
    """Probabilities below this are flushed to zero, so that no product of two is denormal, and slow."""
    return 1e-150 if dtype == torch.float64 else 1e-18


def flush(x: Tensor) -> Tensor:
    return torch.threshold_(x, floor(x.dtype), 0.0)


def divergence(
    logits: Tensor, x0: Tensor, xt: Tensor, before: Jump, between: Jump, with_gradient: bool
) -> tuple[Tensor, Tensor | None, Tensor]:
    """KL(posterior || joint form), its gradient in the logits, and where the dtype's range was too small.

    With f = Qbar_s[x0, :], g = Q_{s>t}[:, xt] and m = r Qbar_s, the two laws are f g / (f.g) and m g / (m.g).
    """
    tiny = floor(logits.dtype)
    r = flush(logits.softmax(-1))
    m = before.push(r).clamp_min_(tiny)
    f, g = before.rows(x0), between.columns(xt)
    q = f * g
    true, modelled = q.sum(-1), torch.linalg.vecdot(m, g)
    share = q / m
    value = torch.linalg.vecdot(q, log_(f.clamp_min_(tiny).div_(m))) / true + (modelled / true).log()
    unsure = (share.sum(-1) * tiny > 1e-7 * true) | (torch.minimum(true, modelled) < 1e7 * tiny)
    if not with_gradient:
        return value, None, unsure
    g.div_(modelled[..., None]).addcdiv_(share, true[..., None], value=-1)
    return value, before.pull(g).mul_(r), unsure
