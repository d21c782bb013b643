"""Muon: momentum whose update is made orthogonal. torch's own works in bfloat16, which is slow on most CPUs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from .recipe import Recipe


class Muon(torch.optim.Optimizer):
    def __init__(
        self, weights: Iterable[dict[str, Any]], lr: float, weight_decay: float, momentum: float = 0.95
    ) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                alike[weight.shape].append((weight, weight.grad.lerp(velocity, group["momentum"]).flatten(1)))
            for pairs in alike.values():
                weights, updates = zip(*pairs, strict=True)
                for weight, update in zip(weights, orthogonal(torch.stack(updates)), strict=True):
                    scale = max(1, update.shape[0] / update.shape[1]) ** 0.5
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.add_(update.reshape(weight.shape), alpha=-group["lr"] * scale)


def orthogonal(x: Tensor) -> Tensor:
    """Push every singular value of (n, a, b) towards 1, by five Newton-Schulz steps (Jordan et al., 2024)."""
    if x.shape[1] > x.shape[2]:
        return orthogonal(x.mT).mT
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices. Adam for embeddings, biases, depthwise kernels, and the first and last layers.

    Each group keeps its `peak` learning rate.
    """
    if recipe.optimiser == "adam":
        return [torch.optim.Adam([{"params": list(network.parameters()), "peak": recipe.lr}], fused=True)]
    hidden = {
        layer.weight: None
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear | nn.Conv2d)
        and not name.endswith(("stem", "head"))
        and getattr(layer, "groups", 1) == 1
    }
    others = [
        {
            "params": [
                w for name, w in network.named_parameters() if w not in hidden and (name == "tokens.weight") == table
            ],
            "peak": recipe.lr * share,
        }
        for table, share in ((False, 0.3), (True, recipe.token_lr))
    ]
    return [
        Muon([{"params": list(hidden), "peak": recipe.lr}], recipe.lr, recipe.weight_decay),
        torch.optim.Adam([group for group in others if group["params"]], betas=(0.9, 0.99), fused=True),
    ]
