"""Integer arrays of one shape: sequences, label maps, and anything else that is states already."""

import colorsys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .. import checks

MASK_COLOUR = (128, 128, 128)


@dataclass(frozen=True)
class ArrayCodec:
    shape: tuple[int, ...]
    num_states: int
    ordered: bool = False  # near states are alike, as levels are and labels are not
    kind: Literal["array"] = "array"

    def __post_init__(self) -> None:
        if len(self.shape) not in (1, 2) or min(self.shape) < 1:
            raise ValueError(f"shape must be (L,) or (H, W), got {self.shape}")
        checks.integer("num_states", self.num_states, 2)

    def encode(self, array: Any) -> Tensor:
        values = np.asarray(array)
        if values.dtype.kind not in "iub":
            raise ValueError(f"the array must hold integers, got {values.dtype}")
        x = torch.from_numpy(values.astype(np.int64))
        return checks.shape("the array", checks.integers("the array", x, 0, self.num_states - 1), self.shape)

    def decode(self, x: Tensor) -> np.ndarray:
        """One past the last state is the mask."""
        return checks.shape("x", checks.integers("x", x.cpu(), 0, self.num_states), self.shape).numpy().copy()

    @cached_property
    def palette(self) -> np.ndarray:
        """RGB for each state and then the mask: greys if they are ordered, and else hues that lie far apart."""
        if self.ordered:
            colours = np.linspace(0, 1, self.num_states)[:, None].repeat(3, 1)
        else:
            hues = [colorsys.hsv_to_rgb(0.618034 * i % 1, 0.7, 1 - i % 3 / 5) for i in range(1, self.num_states)]
            colours = np.array([(0, 0, 0), *hues])
        return np.vstack([(255 * colours).round(), MASK_COLOUR]).astype(np.uint8)

    def picture(self, x: Tensor) -> Image.Image:
        """A pixel a position. A sequence is one row."""
        return Image.fromarray(self.palette[np.atleast_2d(self.decode(x))])
