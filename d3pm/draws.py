"""Random numbers, and categorical draws by inverse CDF."""

import copy
import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import checks
from .kernels import sums

# Every call moves a row's stream this far, however many numbers it took. It is the distance of PCG64's own jump.
STRIDE = 210306068529402873165736369884012333109
FEW = 1 << 18  # weights, up to which one running sum is quicker than two short ones
WITHOUT_FLOAT64 = ("mps",)


class Streams:
    """One random stream for each row of a batch, usable wherever a `torch.Generator` is.

    A row's numbers depend on its seed alone: not on the device, its batch mates or its padding.
    """

    def __init__(self, seed: int | Sequence[int], purpose: str = "") -> None:
        """Row i gets stream i of one seed, or stream 0 of the i-th seed of a list. Purposes are independent."""
        self._purpose = zlib.crc32(purpose.encode())
        self._shared = not isinstance(seed, Sequence)
        self._seeds = [checks.integer("seed", s, 0) for s in (seed if isinstance(seed, Sequence) else [seed])]
        self._first = 0  # the stream of row 0
        self._rows: list[np.random.Generator] = []

    def for_rows(self, rows: slice, count: int) -> "Streams":
        """Fresh streams for some rows of a batch of `count`, the same as they would have within it."""
        self._check(count)
        part = copy.copy(self)
        part._rows, part._first, part._seeds = [], rows.start, self._seeds if self._shared else self._seeds[rows]
        return part

    def _check(self, count: int) -> None:
        if not self._shared and len(self._seeds) != count:
            raise ValueError(f"seed must have one entry for each of the {count} rows, got {len(self._seeds)}")

    def rand(self, shape: Sequence[int]) -> Tensor:
        """Numbers in (0, 1]."""
        self._check(shape[0])
        for i in range(len(self._rows), shape[0]):
            seed, stream = (self._seeds[0], self._first + i) if self._shared else (self._seeds[i], 0)
            bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(self._purpose, stream)))
            self._rows.append(np.random.Generator(bits))
        out = np.empty((shape[0], math.prod(shape[1:])))
        for generator, row in zip(self._rows, out, strict=False):
            generator.random(out=row)
            generator.bit_generator.advance(STRIDE - len(row))  # type: ignore[attr-defined]
        return torch.from_numpy((1 - out).reshape(shape))


Seed = int | Sequence[int] | None


def streams(seed: Seed, purpose: str) -> Streams:
    """Without a seed, torch's global generator supplies one."""
    if isinstance(seed, Tensor | np.ndarray):
        seed = seed.tolist()
    return Streams(int(torch.randint(2**62, ())) if seed is None else seed, purpose)


class Drawn(NamedTuple):
    """In a generator's place, for a call that takes one number a position: those numbers, in (0, 1]."""

    numbers: Tensor


Source = torch.Generator | Streams | Drawn | None


def precise(device: torch.device) -> torch.dtype:
    """float64, except on Apple's GPUs, which lack it."""
    return torch.float32 if device.type in WITHOUT_FLOAT64 else torch.float64


def send(x: Tensor, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """`x.to(device, dtype)`, without waiting for a CUDA device's queue to empty."""
    if x.device == device and dtype in (None, x.dtype):
        return x
    return x.to(dtype or x.dtype).to(device, non_blocking=device.type == "cuda")


def uniform(like: Tensor, generator: Source) -> Tensor:
    """One number in (0, 1] for each entry of `like`, on its device."""
    if isinstance(generator, Drawn):
        return generator.numbers
    if isinstance(generator, Streams):
        u = generator.rand(like.shape)
    else:
        device = like.device if generator is None else generator.device
        u = 1 - torch.rand(like.shape, generator=generator, device=device, dtype=precise(device))
    return send(u, like.device, precise(like.device))


def categorical(weights: Tensor, u: Tensor) -> Tensor:
    """A draw from unnormalised `weights` (..., K) or (K,) for each u (...). A zero weight is never drawn.

    Sums run in u's precision, so rare states keep their share. A long running sum is slow, so many wide
    distributions are cut into blocks: draw the block, then the state within it, with what is left of u.
    """
    size = weights.shape[-1]
    if weights.ndim == 1:
        cdf = weights.cumsum(0, dtype=u.dtype)
        return torch.searchsorted(cdf, u * cdf[-1])
    if size <= 64 or weights.numel() <= FEW:
        return _invert(weights, u[..., None])[0].squeeze(-1)
    width = 1 << size.bit_length() // 2
    blocks = (F.pad(weights, (0, -size % width)) if size % width else weights).unflatten(-1, (-1, width))
    masses = sums(blocks)
    block, cdf, target = _invert(masses, u[..., None])
    rest = ((target - cdf.gather(-1, block)) / masses.gather(-1, block)).add_(1).clamp_min_(torch.finfo(u.dtype).eps)
    firsts = torch.arange(0, masses.numel(), masses.shape[-1], device=block.device).view(block.shape)
    chosen = F.embedding((firsts + block).squeeze(-1), blocks.reshape(-1, width))
    return _invert(chosen, rest)[0].add_(block, alpha=width).squeeze(-1)


def _invert(weights: Tensor, u: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Where each running sum reaches its share u (..., 1) of the total; also the sums, and those targets."""
    cdf = weights.cumsum(-1, dtype=u.dtype)
    target = u * cdf[..., -1:]
    if target.is_cpu and target.numel() and not float(target.min()) > 0:
        raise ValueError("logits hold NaN, or give no mass to any state that could have produced xt")
    size = cdf.shape[-1]
    if size <= 32:  # counted in bytes, or the flags would first be widened
        index = (cdf < target).view(torch.uint8).sum(-1, keepdim=True, dtype=torch.uint8).long()
    else:
        index = torch.searchsorted(cdf, target)
    return index.clamp_max_(size - 1), cdf, target
