"""What every denoiser of a `Model` offers."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from .. import checks
from ..corruptions import Corruption
from ..corruptions.tiles import Time

PADDING = 128  # positions, whose work is about that of two more calls of a network


class Network(nn.Module, ABC):
    """Made from the data's shape, its marginal and its number of classes, and then its own sizes by name."""

    borrowed: frozenset[str] = frozenset()  # the names of parameters that are a pretrained base's own, and stay so

    def weights(self) -> dict[str, Tensor]:
        """The parameters that train, and that a checkpoint keeps."""
        return {name: weight for name, weight in self.named_parameters() if name not in self.borrowed}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        """Strict: each must be there in its shape, and no other."""
        self.load_state_dict(weights, strict=False)  # which checks the shapes
        if strange := sorted(self.weights().keys() ^ weights.keys()):
            raise ValueError(f"the weights {'hold a stray' if strange[0] in weights else 'lack'} {strange[0]}")

    def parameter_groups(self) -> dict[str, list[Tensor]]:
        """Which train how: the hidden `matrices`, the table of `tokens`, and the `others`.

        Those are embeddings, biases, depthwise kernels, and the first and last layers.
        """
        matrices = [
            layer.weight
            for name, layer in self.named_modules()
            if isinstance(layer, nn.Linear | nn.Conv2d)
            and not name.endswith(("stem", "head"))
            and getattr(layer, "groups", 1) == 1
        ]
        tokens = [weight for name, weight in self.named_parameters() if name == "tokens.weight"]
        grouped = {*matrices, *tokens}
        return {"matrices": matrices, "others": [w for w in self.parameters() if w not in grouped], "tokens": tokens}  # type: ignore[dict-item]

    @abstractmethod
    def observe(self, p: Corruption, xt: Tensor, t: Time, known: Tensor | None = None) -> Tensor:
        """The network's input: (B, *shape) -> (B, *shape, F). A `known` position holds its clean state."""

    @abstractmethod
    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        """A few numbers a position, (B, *shape, H), which `logits` widens to K."""

    @abstractmethod
    def logits(self, hidden: Tensor) -> Tensor:
        """(..., H) -> (..., K), each position by itself, so that training can pay for some of them only."""

    def forward(
        self,
        seen: Tensor,
        labels: Tensor | None = None,
        valid: Tensor | None = None,
        positions: Tensor | None = None,
        *,
        trim: bool = False,
    ) -> Tensor:
        """Logits of r over the clean states, (B, *shape, K). A label of -1 is none; `valid` is False at padding.

        Given `positions` (n,), indices into the flattened batch, the logits are those positions' alone: (n, K).
        `trim` says that rows may be cut short, to save work on their padding.
        """
        wasteful = trim and valid is not None and valid.is_cpu and int((~valid).sum()) > PADDING
        hidden = self._by_length(seen, labels, valid) if wasteful else self.hidden(seen, labels, valid)
        return self.logits(hidden if positions is None else hidden.flatten(0, -2)[positions])

    def _by_length(self, seen: Tensor, labels: Tensor | None, valid: Any) -> Tensor:
        """`hidden`, for groups of rows of like length, each cut to its longest."""
        lengths, order = checks.lengths(valid).clamp_min(1).sort(descending=True)
        parts, first = [], 0
        while first < len(order):
            width = int(lengths[first])
            rows = order[first:][(width - lengths[first:]).cumsum(0) <= PADDING // 2]
            part = self.hidden(seen[rows, :width], None if labels is None else labels[rows], valid[rows, :width])
            parts.append(nn.functional.pad(part, (0, 0, 0, valid.shape[1] - width)))
            first += len(rows)
        return torch.cat(parts)[order.argsort()]


class EvidenceNetwork(Network):
    """Predicts r from the evidence alone. It never sees x_t, t or the corruption, so one network serves them all."""

    floor = False  # it is shown the smallest entry of the evidence too

    def observe(self, p: Corruption, xt: Tensor, t: Time, known: Tensor | None = None) -> Tensor:
        """A `known` position is one at time 0."""
        basis = self.basis()
        seen = p.summarise(xt, t, basis, floor=self.floor)
        return seen if known is None else p.summarise(xt, 0, basis, floor=self.floor).where(known[..., None], seen)

    def peak(self, seen: Tensor) -> Tensor:
        """The largest entry of the evidence. Where it is 1, one clean state is left, and r does not matter."""
        return seen[..., -1 - self.floor]

    @abstractmethod
    def basis(self) -> Tensor:
        """(K, F): what the normalised evidence is projected on."""
