"""Sets of samples, judged beside as many real examples that the model has not seen."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

import d3pm
from d3pm.codecs import ImageCodec

from . import inspection, quality
from .data import Data
from .data.folders import warn


class Jury:
    """With a `guidance`, samples are to be drawn for each class in turn. `asked` holds the options that do so."""

    def __init__(
        self, model: d3pm.Model, train: Data, held_out: Data, count: int, guidance: float | None, seed: int
    ) -> None:
        classes = guidance is not None
        if len(held_out) < count:
            raise ValueError(f"--samples can be at most the split's {len(held_out)} examples, to compare with them.")
        if classes and not model.classes:
            raise ValueError("--guidance needs a model with classes.")
        self.model, self.train, self.seed = model, train, seed
        self.labels = torch.arange(count) % len(model.classes) if classes else None
        self.asked: dict[str, Any] = {"labels": self.labels, "guidance": guidance} if classes else {}
        rows = held_out.spread(count)
        self._sets = {"real": held_out.take(rows)}
        self._judge: Callable[[Tensor, Tensor | None], str] | None = None
        self._real_labels = self._numbered(held_out, rows)

    def _numbered(self, data: Data, rows: np.ndarray) -> Tensor | None:
        """The rows' classes in the model's numbering, if they matter."""
        if self.labels is None or data.labels is None:
            return None
        numbers = [self.model.classes.index(name) if name in self.model.classes else -1 for name in data.classes]
        return torch.tensor([*numbers, -1])[data.labels[rows]]

    def seat(self, features: str, references: int) -> str:
        """Bring in a feature network, and give its verdict on the real examples."""
        if not isinstance(self.model.codec, ImageCodec):
            raise ValueError("--features is for models of pictures.")
        judge, rows = quality.Judge(features, self.model.codec, self.model.device), self.train.spread(references)
        reference, labels = judge.see(self.train.take(rows))[0], self._numbered(self.train, rows)
        if labels is not None and labels.max() >= 0:
            judge.learn(reference, labels)
        elif self.labels is not None:
            warn("The data name none of the model's classes, so those of the samples cannot be checked.")
        self._judge = lambda x, asked: judge.report(x, reference, self.seed, asked)
        return f"against {len(rows)} for training: {self._judge(self._sets['real'], self._real_labels)}"

    def hear(self, name: str, x: Tensor) -> str:
        """Keep a set of samples. Gives the feature network's verdict, if there is one."""
        self._sets[name] = x
        return f"; {self._judge(x, self.labels)}" if self._judge else ""

    def inspected(self) -> Iterator[tuple[str, str]]:
        return zip(self._sets, inspection.reports(list(self._sets.values()), self.train), strict=True)
