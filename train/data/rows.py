"""One split of a data set, as integer states. What is read from many files lies on disk, not in memory."""

import math
import os
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from d3pm.codecs import Codec
from d3pm.codecs.text import PAD

CHUNK = 1 << 22

Split = Literal["train", "valid", "test", "all"]


@dataclass(frozen=True)
class Data:
    codec: Codec
    values: np.ndarray  # (N, *shape); for text, all rows end to end
    edges: np.ndarray | None = None  # (N + 1,): where each row of text starts, and the last ends
    labels: np.ndarray | None = None  # (N,), -1 for none
    classes: tuple[str, ...] = ()
    credit: str = ""

    def __len__(self) -> int:
        return len(self.values) if self.edges is None else len(self.edges) - 1

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        return (
            np.full(len(rows), self.values[0].size) if self.edges is None else self.edges[rows + 1] - self.edges[rows]
        )

    def take(self, rows: np.ndarray) -> Tensor:
        """Text is padded with -1 to its longest row."""
        if self.edges is None:
            return torch.from_numpy(self.values[rows].astype(np.int64))
        sizes = self.sizes(rows)[:, None]
        places = np.arange(sizes.max())
        x = self.values[self.edges[rows, None] + np.minimum(places, sizes - 1)].astype(np.int64)
        return torch.from_numpy(np.where(places < sizes, x, PAD))

    def spread(self, count: int) -> np.ndarray:
        """At most `count` rows, evenly through the data, which may be sorted by class."""
        return np.linspace(0, len(self), min(count, len(self)), endpoint=False).astype(np.int64)

    def chunks(self, count: int) -> Iterator[Tensor]:
        """Those rows themselves, a few million positions at a time."""
        rows, size = self.spread(count), max(1, CHUNK // math.prod(self.codec.shape))
        return (self.take(rows[start : start + size]) for start in range(0, len(rows), size))

    def checksum(self) -> int:
        parts = [np.ascontiguousarray(part) for part in (self.values, self.edges, self.labels) if part is not None]
        return zlib.crc32(repr([zlib.crc32(part.data) for part in parts]).encode())


def cache() -> Path:
    folder = Path(os.environ.get("D3PM_CACHE") or Path.home() / ".cache" / "d3pm").expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class Spool:
    """An array that grows on disk and goes when the process does. It avoids /tmp, which is often memory."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count, self._file = dtype, 0, tempfile.TemporaryFile(dir=cache())  # noqa: SIM115

    def extend(self, values: Any) -> None:
        array = np.asarray(values, self.dtype)
        self._file.write(array.tobytes())
        self.count += array.size

    def finish(self) -> np.ndarray:
        with self._file:
            self._file.flush()
            return np.asarray(np.memmap(self._file, self.dtype, "r")) if self.count else np.empty(0, self.dtype)
