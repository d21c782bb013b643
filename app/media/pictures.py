"""Pictures and arrays, between a model and the browser."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import torch
from torch import Tensor

import d3pm
from d3pm.codecs import DrawnCodec

from ..requests import MAX_POSITIONS
from .base import Medium

EXAMPLES = Path(__file__).parents[1] / "examples"


class Drawable(TypedDict):
    """What the browser needs to draw a model's data."""

    shape: list[int]  # height, width and channels
    size: int
    states: int
    array: bool
    palette: str
    classes: list[str]
    examples: dict[str, str]


def packed(values: Any) -> str:
    """Integers as base64: a byte each if they fit, and else four."""
    array = np.asarray(values)
    return base64.b64encode(array.astype("u1" if array.max() < 256 else "<i4").tobytes()).decode()


class Pictures(Medium):
    """Pictures, and arrays, which are drawn as pictures."""

    role = "picture"

    def __init__(self, name: str, model: d3pm.Model) -> None:
        super().__init__(name, model)
        self.codec = cast(DrawnCodec, model.codec)
        self.lengths = model.shape[0] if self.codec.ragged else None  # the page draws sequences of the whole length
        if math.prod(model.shape) > MAX_POSITIONS:
            raise ValueError(f"{name} has shape {model.shape}. The page shows up to {MAX_POSITIONS:,} positions.")
        files = (
            sorted((EXAMPLES / name.removesuffix("-large")).glob("*.png")) if name in d3pm.checkpoint.included() else []
        )
        self.examples = {path.stem.partition("-")[2]: model.codec.encode(path) for path in files}
        if not files:
            self.examples = {
                f"sample {i + 1}": x.cpu()
                for i, x in enumerate(model.sample(4, steps=25, seed=0, lengths=self.lengths))
            }

    def shaped(self, states: Sequence[int]) -> Tensor:
        if len(states) != math.prod(self.model.shape):
            raise ValueError(f"That picture does not have the shape of {self.name}. Choose one again.")
        return torch.tensor(states).view(1, *self.model.shape)

    def pack(self, x: Tensor) -> str:
        return packed(x.cpu().numpy())

    def plain(self, x: Tensor) -> Any:
        """Rows of levels; in colour, of their three channels."""
        return (x[..., 0] if x.shape[2:] == (1,) else x).tolist()

    def drawable(self) -> Drawable:
        codec, shape = self.codec, self.model.shape
        fold = shape[0] if shape[0] <= 16 else math.ceil(math.sqrt(shape[0]))  # a long sequence wraps like text
        return {
            "shape": [math.ceil(shape[0] / fold), fold, 1] if len(shape) == 1 else [*shape, 1][:3],
            "size": math.prod(shape),
            "states": self.model.num_states,
            "array": codec.medium == "arrays",
            "palette": packed(codec.palette),
            "classes": list(self.model.classes),
            "examples": {name: self.pack(x) for name, x in self.examples.items()},
        }
