"""An endless shuffled order of batches that two numbers locate, so a run can go on from any step."""

import math

import numpy as np
import torch
from torch import Tensor

from .rows import Data

POOL_ROWS = 16_384


class Batches:
    """Rows come a pool at a time, so memory does not grow with the data. In a pool, like lengths go together."""

    def __init__(self, data: Data, positions: int, seed: int, cursor: tuple[int, int] = (0, 0)) -> None:
        self.data, self.positions, self.seed = data, positions, seed
        self._rows = max(1, positions // math.prod(data.codec.shape))
        self.pool, self.index = cursor
        self._plan = self._planned()

    def take(self, rank: int = 0, processes: int = 1) -> tuple[Tensor, Tensor | None]:
        """Of the next batch for each process, this one's, with its labels."""
        rows = [self._next() for _ in range(processes)][rank]
        return self.data.take(rows), None if self.data.labels is None else torch.from_numpy(self.data.labels[rows])

    def _next(self) -> np.ndarray:
        if self.index >= len(self._plan):
            self.pool, self.index = self.pool + 1, 0
            self._plan = self._planned()
        self.index += 1
        return self._plan[self.index - 1]

    def _planned(self) -> list[np.ndarray]:
        count = self._rows * max(8, POOL_ROWS // self._rows)
        count = min(count, self._rows * max(8, len(self.data) // self._rows))
        epochs, indices = np.divmod(self.pool * count + np.arange(count), len(self.data))
        random = np.random.default_rng([self.seed, 0, self.pool])
        parts = [self._shuffled(int(epoch), indices[epochs == epoch]) for epoch in np.unique(epochs)]
        rows = random.permutation(np.concatenate(parts))
        sizes = self.data.sizes(rows)
        order = np.argsort(-sizes, stable=True)
        groups, start = [], 0
        while start < count:
            groups.append(rows[order[start : start + max(1, self.positions // sizes[order[start]])]])
            start += len(groups[-1])
        return [groups[i] for i in random.permutation(len(groups))]

    def _shuffled(self, epoch: int, indices: np.ndarray) -> np.ndarray:
        """A permutation of all rows that needs no table: steps of a length that shares no factor with their number."""
        size = len(self.data)
        stride, start = np.random.default_rng([self.seed, 1, epoch]).integers([size // 5, 0], [size - size // 5, size])
        while math.gcd(stride, size) != 1:
            stride += 1
        return (start + stride * indices) % size
