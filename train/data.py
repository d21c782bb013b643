"""Read a data set, describe it, and cut it into batches."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

import d3pm
from d3pm.codecs import CharacterCodec, Codec, ImageCodec
from d3pm.codecs.text import PAD

Split = Literal["train", "valid", "test"]

HELD_OUT = 12  # the last twelfth of the training pictures is for validation: 5,000 of 60,000


@dataclass(frozen=True)
class Data:
    x: Tensor  # (N, *shape), in a small integer type; text is padded with -1
    codec: Codec
    labels: Tensor | None = None
    classes: tuple[str, ...] = ()


def read(path: Path, split: Split, codec: Codec | None = None) -> Data:
    """An .npz of pictures, or a folder of train.txt, valid.txt and test.txt. `codec` is that of an existing model."""
    if path.is_dir():
        data = _text(path / f"{split}.txt", codec if isinstance(codec, CharacterCodec) else CharacterCodec())
    else:
        data = _pictures(path, split)
    if codec not in (None, data.codec):
        raise ValueError(f"{path} holds {data.codec}, but the model reads {codec}")
    if not len(data.x):
        raise ValueError(f"{path} has nothing in its {split} split")
    return data


def _pictures(path: Path, split: Split) -> Data:
    name = "test" if split == "test" else "train"
    if path.suffix != ".npz":
        raise ValueError(f"{path} is neither an .npz file nor a folder")
    with np.load(path) as arrays:
        if f"x_{name}" not in arrays:
            raise ValueError(f"{path} has no array x_{name}")
        x, labels, names = arrays[f"x_{name}"], arrays.get(f"y_{name}"), arrays.get("classes")
    if x.dtype != np.uint8 or x.ndim not in (3, 4):
        raise ValueError(f"{path}: x_{name} must be uint8, (N, H, W) or (N, H, W, C); got {x.dtype}, {x.shape}")
    x = x[..., None] if x.ndim == 3 else x
    cut = len(x) - len(x) // HELD_OUT
    part = {"train": slice(cut), "valid": slice(cut, None), "test": slice(None)}[split]
    codec = ImageCodec((x.shape[1], x.shape[2], x.shape[3]))
    if labels is None:
        return Data(torch.from_numpy(x[part]), codec)
    classes = tuple(map(str, range(labels.max() + 1) if names is None else names))
    if labels.size != len(x) or labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= len(classes):
        raise ValueError(f"{path}: y_{name} must hold one class number, from 0 to {len(classes) - 1}, for each picture")
    return Data(torch.from_numpy(x[part]), codec, torch.from_numpy(labels.astype(np.int64).ravel()[part]), classes)


def _text(path: Path, codec: CharacterCodec) -> Data:
    """A row a line. A long line is cut between words, and every piece is kept."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8: {error}") from None
    size = codec.max_length
    pieces = [piece for line in lines for piece in textwrap.wrap(codec.clean(line), size)]
    numbers = {ord(c): i + 1 for i, c in enumerate(codec.alphabet)}
    packed = "".join(piece.translate(numbers).ljust(size, "\0") for piece in pieces).encode("utf-16-le")
    return Data(torch.from_numpy(np.frombuffer(packed, "<i2").reshape(-1, size) + np.int16(PAD)), codec)


def statistics(data: Data) -> dict[str, Tensor]:
    """What a checkpoint keeps of its data."""
    size = data.codec.num_states
    counts = 1 + sum(part[part >= 0].bincount(minlength=size).double() for part in data.x.split(4096))
    stats = {"marginal": counts / counts.sum()}  # type: ignore[attr-defined]
    if isinstance(data.codec, CharacterCodec):
        stats["lengths"] = (data.x != PAD).sum(1).bincount(minlength=data.codec.max_length + 1)
        stats["graph"] = d3pm.nearest_neighbours(_embeddings(data.x[:100_000].long(), size))
    return stats


def _embeddings(x: Tensor, size: int) -> Tensor:
    """Symbols are close when they keep the same company: an SVD of how often each precedes and follows the others."""
    pairs = (x[:, :-1] * size + x[:, 1:])[x[:, 1:] != PAD].bincount(minlength=size**2).view(size, size).double() + 1
    company = torch.cat([pairs / pairs.sum(1, keepdim=True), (pairs / pairs.sum(0)).T], 1).sqrt()
    left, strengths, _ = torch.linalg.svd(company - company.mean(0), full_matrices=False)
    return (left * strengths)[:, :16]


def batches(data: Data, positions: int) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Endless shuffled batches of about `positions` positions. Rows of like length go together, to spare padding."""
    lengths = (data.x >= 0).flatten(2).all(2).sum(1) if data.x.ndim > 2 else (data.x >= 0).sum(1)
    width = data.x[0, 0].numel()
    while True:
        order = torch.randperm(len(lengths))
        order = order[lengths[order].argsort(descending=True, stable=True)]
        groups, start = [], 0
        while start < len(order):
            groups.append(order[start : start + max(1, positions // (width * int(lengths[order[start]])))])
            start += len(groups[-1])
        if len(groups) > 1 and len(groups[-1]) < len(groups[-2]):
            groups.pop()  # a short last batch would make a compiled network compile again
        for i in torch.randperm(len(groups)).tolist():
            rows = groups[i]
            yield data.x[rows, : lengths[rows[0]]].long(), None if data.labels is None else data.labels[rows]
