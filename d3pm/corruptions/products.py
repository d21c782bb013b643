"""Products of runs of step matrices, and the one cache, bounded in bytes, that holds every table."""

import threading
from collections.abc import Callable, Hashable

import torch
from cachetools import LRUCache
from torch import Tensor

from .jump import flush

CACHE_BYTES = 768 << 20  # holds all that a loss needs at K = 256 and T = 1000

_cache: LRUCache[Hashable, Tensor] = LRUCache(CACHE_BYTES, getsizeof=lambda table: table.nbytes + 1024)
_lock = threading.Lock()


def cached(key: Hashable, build: Callable[[], Tensor]) -> Tensor:
    """The table under `key`. It is shared, so never write to it."""
    with _lock:
        table = _cache.get(key)
    if table is None:
        with torch.inference_mode(False):  # a later call may need it for a gradient
            table = build()
        with _lock:
            _cache[key] = table
    return table


def product(owner: Hashable, factor: Callable[[int], Tensor], s: int, t: int) -> Tensor:
    """factor(s + 1) ... factor(t), for s < t, from aligned blocks of 2^k steps that other runs reuse."""
    if t == s + 1:
        return factor(t)
    block = t & -t
    while block >= t - s:
        block //= 2

    def build() -> Tensor:
        return flush(product(owner, factor, s, t - block) @ product(owner, factor, t - block, t))

    return cached((owner, s, t), build) if s % 8 == t % 8 == 0 else build()
