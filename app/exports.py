"""Files for a visitor to keep."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from d3pm import grids

from .comparison import Comparison
from .playground import Playground
from .requests import Animation, Compare

FRAME_MS = 120
MAX_FRAME_PIXELS = 1200 * 675


def _file(content: bytes) -> dict[str, Any]:
    return {"file": base64.b64encode(content).decode()}


def frames(playground: Playground, request: Compare) -> Iterator[dict[str, Any]]:
    """An .npz with arrays such as 0_uniform_picture_reverse, and the times of each panel's forward frames."""
    comparison, arrays, file = Comparison(playground, request), dict[str, np.ndarray](), io.BytesIO()
    for kept in comparison.histories():  # noqa: B007
        yield {}
    for (column, role), history in kept.items():
        panel = comparison.panels[column, role]
        name = f"{column}_{panel.name}_{role}"
        arrays |= {f"{name}_{way}": torch.stack(each).int().numpy() for way, each in history.items()}
        arrays[f"{name}_times"] = np.array(panel.times)
    np.savez_compressed(file, allow_pickle=False, **arrays)
    yield _file(file.getvalue())


def gif(_: object, request: Animation) -> Iterator[dict[str, Any]]:
    """The browser draws the frames, since it has fonts for every script, and sends them as PNG."""
    pictures: list[Image.Image] = []
    try:
        for frame in request.frames:
            with Image.open(io.BytesIO(base64.b64decode(frame)), formats=["PNG"]) as picture:
                if picture.width * picture.height > MAX_FRAME_PIXELS or (pictures and picture.size != pictures[0].size):
                    raise ValueError
                pictures.append(picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE))
            yield {}
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ValueError("The frames must be small PNG files of one size.") from None
    yield _file(grids.animation(pictures, FRAME_MS))
