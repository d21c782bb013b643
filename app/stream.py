"""A comparison as the viewer reads it: JSON lines, a header and then one for each moment.

The text only ever grows, so Gradio sends just the new part, and a skipped update loses nothing.
"""

import base64
import json
import time
import uuid
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from torch import Tensor

import d3pm
from d3pm.codecs.text import MASK

from . import heatmaps
from .comparison import COLUMNS, Comparison, Moment

CHUNK_SECONDS = 0.15


def chunks(comparison: Comparison) -> Iterator[str]:
    """All that is ready so far, several times a second."""
    text, sent = _line(_header(comparison)), time.monotonic()
    for moment in comparison.moments():
        text += _line(_moment(comparison, moment))
        if time.monotonic() - sent > CHUNK_SECONDS:
            yield text
            sent = time.monotonic()
    yield text


def _line(message: dict[str, Any]) -> str:
    return json.dumps(message, separators=(",", ":")) + "\n"


def _header(comparison: Comparison) -> dict[str, Any]:
    playground = comparison.playground

    def panel(column: str, medium: str) -> dict[str, Any]:
        p = playground.corruption(medium, column)
        return {
            "corruption": COLUMNS[column][medium],
            "states": p.num_states,
            "ticks": heatmaps.ticks(p.num_states),
            "information": _information(playground.models[medium], p),
        }

    return {
        "run": uuid.uuid4().hex,
        "times": comparison.times,
        "T": playground.num_steps,
        "shape": playground.models["picture"].shape[:2],
        "symbols": playground.characters.alphabet + MASK,
        "columns": [{"name": c, **{m: panel(c, m) for m in playground.models}} for c in comparison.columns],
    }


@lru_cache(maxsize=16)
def _information(model: d3pm.Model, p: d3pm.Corruption) -> dict[str, list[float]]:
    times, left = d3pm.schedules.information_curve(p, model.marginal)
    return {"x": times.tolist(), "y": left.round(4).tolist()}


def _moment(comparison: Comparison, moment: Moment) -> dict[str, Any]:
    def pack(medium: str, x: Tensor) -> str:
        return (
            comparison.plain(medium, x) if medium == "text" else base64.b64encode(x.byte().cpu().numpy().data).decode()
        )

    def panel(i: int, column: str, medium: str) -> dict[str, str]:
        state = {"x": pack(medium, moment.x[medium][i])}
        if moment.guess:  # the way back has the same times, and so the same matrices
            return state | {"guess": pack(medium, moment.guess[medium][i])}
        p = comparison.playground.corruption(medium, column)
        return state | {kind: heatmaps.packed(p, kind, moment.t) for kind in ("cumulative", "step")}

    return {"t": moment.t, "columns": [{m: panel(i, c, m) for m in moment.x} for i, c in enumerate(comparison.columns)]}
