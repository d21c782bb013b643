"""What the page asks of a model, whatever its data: corruptions, reverse frames, logits and bounds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import d3pm
from d3pm.config import Figure
from d3pm.networks import EvidenceNetwork

MAX_GAUSSIAN = 512  # states; beyond, its tables take minutes


class Unsuited(ValueError):
    """This model cannot take this corruption. The message says why."""


class Medium(ABC):
    """Either half of a column."""

    role: str
    figures: Sequence[Figure] = ()

    def __init__(self, name: str, model: d3pm.Model) -> None:
        self.name, self.model, self.figures = name, model, model.config.figures
        self.num_states, self.ordered, self.marginal = model.num_states, model.codec.ordered, model.marginal

    def usual(self, kind: str) -> tuple[str, d3pm.Corruption]:
        """The model's own corruption for a column, with its name. Unordered states get neighbours for Gaussian."""
        name = "neighbours" if kind == "gaussian" and not self.ordered else kind
        if name == "neighbours" and name not in self.model.corruptions:
            raise Unsuited(
                f"Its {self.num_states:,} states have no order for Gaussian noise to follow, and this model was not "
                "trained for the stand-in, neighbours, which on the paper's large vocabulary did worse than uniform."
            )
        if name not in self.model.corruptions:
            raise Unsuited(f"This model was not trained for {name} noise.")
        if kind == "gaussian" and self.num_states > MAX_GAUSSIAN:
            raise Unsuited(f"Beyond {MAX_GAUSSIAN} states, {name} noise is too slow for the page.")
        return name, self.model.corruption(name)

    def require_any_noise(self) -> None:
        if not isinstance(self.model.network, EvidenceNetwork):
            raise Unsuited("This network is told t, so it knows only the corruption and schedule of its training.")

    def reverse(
        self, xts: Sequence[Tensor], times: Sequence[Sequence[int]], chains: Sequence[d3pm.Corruption], **options: Any
    ) -> Iterator[list[d3pm.Frame]]:
        return self.model.compare(xts, times, chains, **options)

    def logits(self, xt: Tensor, t: int, p: d3pm.Corruption) -> Tensor:
        return self.model.predict(xt, t, p).cpu()

    def bound(self, x: Tensor, p: d3pm.Corruption, draws: int) -> d3pm.Bound:
        return self.model.bits_per_dim(x, p, draws=draws, batch_size=4)

    def shaped(self, states: Sequence[int]) -> Tensor:
        """A batch of one."""
        return torch.tensor([states])

    def label(self, state: int) -> str:
        return str(state) if state < self.num_states else "mask"

    def near(self, states: Sequence[int]) -> list[int]:
        """For each state, the one whose embedding is most like its own."""
        table = self._embeddings()
        if table is None:
            return [min(state + 1, self.num_states - 1) for state in states]
        points, rows = F.normalize(table.detach().cpu()[: self.num_states], dim=1), torch.tensor(states)
        return (points[rows] @ points.T).scatter_(1, rows[:, None], -2).argmax(1).tolist()

    def _embeddings(self) -> Tensor | None:
        return getattr(getattr(self.model.network, "tokens", None), "weight", None)

    @abstractmethod
    def pack(self, x: Tensor) -> Any:
        """One datum, for the browser."""

    @abstractmethod
    def plain(self, x: Tensor) -> Any:
        """One datum, for a program."""
