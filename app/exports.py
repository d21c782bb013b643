"""Files for a visitor to keep."""

import base64
import io
from collections.abc import Iterator
from typing import Annotated, TypedDict

import numpy as np
import torch
from PIL import Image
from pydantic import Field

from d3pm import grids

from .comparison import Comparison
from .jobs import job
from .playground import Playground
from .requests import MAX_GIF_FRAMES, Checked, Compare

FRAME_MS = 120
MAX_FRAME_PIXELS = 1200 * 675


class Animation(Checked):
    frames: Annotated[list[Annotated[str, Field(max_length=1 << 20)]], Field(min_length=1, max_length=MAX_GIF_FRAMES)]


class File(TypedDict):
    file: str  # in base64


def file(content: bytes) -> File:
    return {"file": base64.b64encode(content).decode()}


@job(sampling=True)
def npz(playground: Playground, request: Compare) -> Iterator[File | None]:
    """An .npz with arrays such as 0_uniform_picture_reverse, and the times of each panel's forward frames."""
    comparison, arrays, archive = Comparison(playground, request), dict[str, np.ndarray](), io.BytesIO()
    for kept in comparison.histories():  # noqa: B007
        yield None
    for (column, role), history in kept.items():
        panel = comparison.panels[column, role]
        name = f"{column}_{panel.name}_{role}"
        arrays |= {f"{name}_{way}": torch.stack(each).int().numpy() for way, each in history.items()}
        arrays[f"{name}_times"] = np.array(panel.times)
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    yield file(archive.getvalue())


@job(lane="file")
def gif(_: object, request: Animation) -> Iterator[File | None]:
    """The browser draws the frames, since it has fonts for every script, and sends them as PNG."""
    pictures: list[Image.Image] = []
    try:
        for frame in request.frames:
            with Image.open(io.BytesIO(base64.b64decode(frame)), formats=["PNG"]) as picture:
                if picture.width * picture.height > MAX_FRAME_PIXELS or (pictures and picture.size != pictures[0].size):
                    raise ValueError
                pictures.append(picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE))
            yield None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ValueError("The frames must be small PNG files of one size.") from None
    yield file(grids.animation(pictures, FRAME_MS))
