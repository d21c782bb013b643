"""A visitor's own file. It is never written to disk."""

import io
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from PIL import Image

from d3pm.codecs import ImageCodec
from d3pm.codecs.pictures import FORMATS, open_picture

from .jobs import job
from .media import Pictures
from .playground import Playground
from .requests import Checked, Name

GARMENTS, PHOTOGRAPHS = "fashion-mnist", "cifar10"
FAINT = 16  # of 255 levels: so much colour is still grey, and so much light is still black


class Upload(Checked):
    """The file is the request's body, and the other fields are its query."""

    content: bytes = b""
    model: Name = ""


class Reading(TypedDict):
    model: str
    picture: str
    note: str  # what was changed to suit the model


class Uploaded(TypedDict):
    asked: Reading
    better: Reading | None  # by another model, if the one that was asked knows no such pictures


@job(lane="file")
def upload(playground: Playground, request: Upload) -> Iterator[Uploaded]:
    """The file as a model's states."""
    medium = playground.described(request.model)
    if not isinstance(medium.codec, ImageCodec):
        states = medium.pack(medium.codec.read(request.content))
        yield {"asked": {"model": medium.name, "picture": states, "note": ""}, "better": None}
        return
    asked, pixels = _read(medium, request.content)
    better = None
    if medium.name == GARMENTS and (_coloured(pixels) or not _on_black(pixels)):
        asked["note"] += f" {GARMENTS} knows only grey garments on black, and will draw it towards them."
        better = _read(playground.picture(PHOTOGRAPHS), request.content)[0]
    yield {"asked": asked, "better": better}


def _read(medium: Pictures, content: bytes) -> tuple[Reading, np.ndarray]:
    """With the picture at the model's size, still in colour."""
    height, width, channels = medium.model.shape
    small = open_picture(io.BytesIO(content), (width, height))
    pixels = np.asarray(small)
    changes = _fitting(content, width, height)
    if channels == 1 and _coloured(pixels):
        changes.append("made grey")
    if medium.model.num_states < 256:
        changes.append(f"reduced to {medium.model.num_states} levels")
    listed = " and ".join(filter(None, [", ".join(changes[:-1]), *changes[-1:]]))
    note = f"Your picture was {listed}." if changes else "Your picture is used as it is."
    return {"model": medium.name, "picture": medium.pack(medium.codec.encode(small)), "note": note}, pixels


def _fitting(content: bytes, width: int, height: int) -> list[str]:
    """What `open_picture` did to reach this size. Only the file's header is read."""
    try:
        original = Image.open(io.BytesIO(content), formats=FORMATS)
    except (OSError, RuntimeError, ValueError):  # one of the layouts that the library reads without Pillow
        return [f"fitted to {width} × {height} pixels"]
    done = {
        "put on white": original.has_transparency_data,
        "cropped to its middle": original.width * height != original.height * width,
        f"scaled to {width} × {height} pixels": min(original.width / width, original.height / height) != 1,
    }
    return [change for change, happened in done.items() if happened]


def _coloured(pixels: np.ndarray) -> bool:
    return bool(np.ptp(pixels, axis=2).max() > FAINT)


def _on_black(pixels: np.ndarray) -> bool:
    """A garment may touch the edge, but leaves at least a quarter of it dark."""
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    return bool(np.quantile(edge, 0.25) <= FAINT)
