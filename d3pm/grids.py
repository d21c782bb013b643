"""Many pictures or arrays in one image, or one after another."""

import io
import math
from collections.abc import Sequence

from PIL import Image
from torch import Tensor

from .codecs import ArrayCodec, ImageCodec

CELL, GAP = 96, 4  # small data are enlarged to about CELL pixels
LAST_FRAME_MS = 1500


def grid(codec: ImageCodec | ArrayCodec, rows: Sequence[Tensor] | Tensor, columns: int | None = None) -> Image.Image:
    """Pixels stay sharp. Sequences are drawn as bars, one under another."""
    cells = [codec.picture(x) for x in rows]
    sequences = len(codec.shape) == 1
    zoom = max(1, (8 if sequences else 1) * CELL // max(cells[0].size))
    width, height = zoom * cells[0].width, CELL // 6 if sequences else zoom * cells[0].height
    columns = 1 if sequences else min(len(cells), columns or math.ceil(math.sqrt(len(cells))))
    sheet = Image.new("RGB", (columns * (width + GAP) + GAP, -(-len(cells) // columns) * (height + GAP) + GAP), "white")
    for i, cell in enumerate(cells):
        corner = GAP + i % columns * (width + GAP), GAP + i // columns * (height + GAP)
        sheet.paste(cell.resize((width, height), Image.Resampling.NEAREST), corner)
    return sheet


def animation(frames: Sequence[Image.Image], frame_ms: int, kind: str = "GIF", **options: int) -> bytes:
    """A loop that rests on its last frame. `options` go to Pillow."""
    file, durations = io.BytesIO(), [frame_ms] * (len(frames) - 1) + [LAST_FRAME_MS]
    frames[0].save(file, kind, save_all=True, append_images=frames[1:], duration=durations, loop=0, **options)
    return file.getvalue()
