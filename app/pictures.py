"""The picture that a visitor has chosen. It lives in their browser, as a data URL of the model's size."""

import base64
import io
from pathlib import Path
from typing import Any

import d3pm
from d3pm.codecs.image import Picture

EXAMPLES = {path.stem.partition("-")[2]: path for path in sorted((Path(__file__).parent / "examples").glob("*.png"))}
PREFIX = "data:image/png;base64,"
MAX_URL = 20_000


def to_url(model: d3pm.Model, picture: Picture) -> str:
    png = io.BytesIO()
    model.decode(model.encode(picture)).save(png, "PNG")
    return PREFIX + base64.b64encode(png.getvalue()).decode()


def from_url(url: Any) -> Picture:
    if not isinstance(url, str) or not url.startswith(PREFIX) or len(url) > MAX_URL:
        raise ValueError("Choose a picture.")
    return io.BytesIO(base64.b64decode(url.removeprefix(PREFIX)))
