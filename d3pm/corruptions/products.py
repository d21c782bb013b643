"""Products of runs of step matrices, and the caches, bounded in bytes, that hold every table."""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress

import torch
from cachetools import LRUCache
from torch import Tensor

from .jump import flush


class Cache:
    def __init__(self, size: int) -> None:
        self._lock = threading.Lock()
        self.resize(size)

    def resize(self, size: int) -> None:
        """Start again, with room for so many bytes."""
        self.tables: LRUCache[Hashable, Tensor] = LRUCache(size, getsizeof=lambda table: table.nbytes + 1024)

    def get(self, key: Hashable, build: Callable[[], Tensor]) -> Tensor:
        """The table under `key`. It is shared, so never write to it."""
        with self._lock:
            table = self.tables.get(key)
        if table is None:
            with torch.inference_mode(False):  # a later call may need it for a gradient
                table = build()
            with self._lock, suppress(ValueError):  # too large to keep
                self.tables[key] = table
        return table


TABLES = Cache(704 << 20)  # holds all that a loss needs at K = 256 and T = 1000
RECENT = Cache(64 << 20)  # whole spans in float64, from each of which a sampler makes several tables


def product(owner: Hashable, factor: Callable[[int], Tensor], s: int, t: int, mirrored: bool = False) -> Tensor:
    """factor(s + 1) ... factor(t), for s < t, from aligned blocks of 2^k steps that other runs reuse.

    `mirrored` factors are the same with the states in reverse order. So is their product, which halves the work.
    """
    if t == s + 1:
        return factor(t)
    block = t & -t
    while block >= t - s:
        block //= 2

    def build() -> Tensor:
        first, second = (product(owner, factor, *span, mirrored) for span in ((s, t - block), (t - block, t)))
        if not mirrored:
            return flush(first @ second)
        top = flush(first[: (len(first) + 1) // 2] @ second)
        return torch.cat([top, top[: len(first) // 2].flatten().flip(0).view(-1, len(first))])

    return TABLES.get((owner, s, t), build) if s % 8 == t % 8 == 0 else build()
