"""The paper's formulas with every K x K matrix written out: the tests' oracle, and the benchmark's baseline.

It shares no code with `d3pm`. Times are (B,), states (B, N), logits (B, N, K).
"""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor


class Textbook:
    def __init__(self, steps: Tensor) -> None:
        """`steps` is Q_1..Q_T: (T, K, K)."""
        self.steps, self.size = steps, steps.shape[-1]
        products = [torch.eye(self.size, dtype=steps.dtype, device=steps.device)]
        for matrix in steps:
            products.append(products[-1] @ matrix)
        self.cumulative = torch.stack(products)

    def between(self, s: Tensor, t: Tensor) -> Tensor:
        if (t == s + 1).all():
            return self.steps[s]
        spans = zip(s.tolist(), t.tolist(), strict=True)
        return torch.stack([reduce(torch.matmul, self.steps[a:b], self.cumulative[0]) for a, b in spans])

    def joint(self, r: Tensor, xt: Tensor, s: Tensor, t: Tensor) -> Tensor:
        """Equation 4 for a law r over x_0; for a one-hot r, equation 3."""
        weights = (r @ self.cumulative[s]) * (self.one_hot(xt) @ self.between(s, t).mT)
        return weights / weights.sum(-1, keepdim=True)

    def posterior(self, x0: Tensor, xt: Tensor, s: Tensor, t: Tensor) -> Tensor:
        return self.joint(self.one_hot(x0), xt, s, t)

    def kl(self, logits: Tensor, x0: Tensor, xt: Tensor, s: Tensor, t: Tensor) -> Tensor:
        q, p = self.posterior(x0, xt, s, t), self.joint(logits.softmax(-1), xt, s, t)
        tiny = torch.finfo(q.dtype).tiny
        return (q * (q.clamp_min(tiny).log() - p.clamp_min(tiny).log())).sum(-1)

    def corrupt(self, x0: Tensor, t: Tensor) -> Tensor:
        return torch.multinomial((self.one_hot(x0) @ self.cumulative[t]).flatten(0, 1), 1).view(x0.shape)

    def summarise(self, xt: Tensor, t: Tensor, basis: Tensor) -> Tensor:
        """The normalised evidence on a basis, and its largest and smallest entries."""
        w = F.normalize(self.one_hot(xt) @ self.cumulative[t].mT, 1, -1)
        return torch.cat([w @ basis, w.amax(-1, keepdim=True), w.amin(-1, keepdim=True)], -1)

    def step(self, logits: Tensor, xt: Tensor, s: Tensor, t: Tensor) -> Tensor:
        return torch.multinomial(self.joint(logits.softmax(-1), xt, s, t).flatten(0, 1), 1).view(xt.shape)

    def one_hot(self, x: Tensor) -> Tensor:
        return F.one_hot(x, self.size).to(self.steps.dtype)
