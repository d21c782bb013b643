"""One run of training, in stretches between which the visitor is shown what the network has learnt."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.adam import adam

from d3pm import learning

from ..requests import Checked
from .networks import MAX_PACKED, packed

MAX_SECONDS = 30
WARM_UP = 20  # steps. Adam starts afresh after a pause, so the rate does too
SETTINGS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.99,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}

Weights = Annotated[str, Field(max_length=MAX_PACKED)]


class Run(Checked):
    """Where an earlier job left off. The default is an untrained network."""

    weights: Weights = ""
    step: int = Field(default=0, ge=0, le=10**9)
    spent: float = Field(default=0, ge=0, lt=1)  # the share of the budget
    ce_weight: float = Field(default=0, ge=0, le=1)  # the hybrid loss's lambda; at 0 the loss is the bound


class Progress(TypedDict):
    weights: str
    step: int
    spent: float


@dataclass(frozen=True)
class Plan:
    steps: int  # the budget, unless MAX_SECONDS pass first
    lr: float
    first: int  # steps in the first stretch. Each is then half as long as all before it
    longest: int


def train(network: nn.Module, loss: Callable[[], Tensor], run: Run, plan: Plan) -> Iterator[Progress | None]:
    """Yields after every step: its progress at the start and at the end of each stretch, and otherwise None."""
    optimiser = Adam(network)
    start, taken, due, spent = time.monotonic(), 0, 0, run.spent
    while True:
        step = run.step + taken
        if taken >= due or spent == 1:
            due = taken + min(max(plan.first, step // 2), plan.longest)
            yield {"weights": packed(network), "step": step, "spent": spent}
        else:
            yield None
        if spent == 1:
            return
        taken += 1
        optimiser.descend(loss, plan.lr * learning.rate(taken, spent, WARM_UP))
        spent = min(1, run.spent + max(taken / plan.steps, (time.monotonic() - start) / MAX_SECONDS))


class Adam:
    """torch's own step. Its class would first import the compiler, which takes over a second and 150 MB."""

    @torch.inference_mode(False)
    def __init__(self, network: nn.Module) -> None:
        self.weights: list[Tensor] = list(network.parameters())
        self.means = [torch.zeros_like(each) for each in self.weights]
        self.squares = [torch.zeros_like(each) for each in self.weights]
        self.counts = [torch.zeros(()) for _ in self.weights]

    @torch.inference_mode(False)
    def descend(self, loss: Callable[[], Tensor], lr: float) -> None:
        gradients = list(torch.autograd.grad(loss(), self.weights))
        norm = nn.utils.get_total_norm(gradients)
        if not norm.isfinite():
            raise ValueError("The training broke down. Press Reset, and train again.")
        clipped = [each.contiguous() / norm.clamp_min(1) for each in gradients]
        with torch.no_grad():
            adam(self.weights, clipped, self.means, self.squares, [], self.counts, lr=lr, **SETTINGS)
