"""Plotly figures, in one call each. Plotly is imported by the first of them.

Corruptions, bounds and frames use these to display themselves, so this file knows them only by what they offer.
"""

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from . import checks, scales, schedules
from .codecs import Codec, DrawnCodec, TextCodec

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

COLOURS = {"uniform": "#0072b2", "absorbing": "#a86400", "gaussian": "#a8458d", "design": "#007a5a"}
OTHER_COLOURS = ("#4f46e5", "#d55e00", "#566070", "#009e9e")
ALL_SHOWN = 257  # of a matrix with more states, only a corner is drawn
EXACT = 64  # up to so many states, the pointer shows exact entries
WRITTEN = 8  # and up to so many, they are written in the cells
CELL_PIXELS, LINE_PIXELS, LINE_LENGTH = 104, 20, 96


class Chain(schedules.Chain, Protocol):
    num_states: int
    mask: int | None

    def transition(self, xs: Tensor, s: int, t: int) -> Tensor: ...


class Terms(Protocol):
    @property
    def times(self) -> Tensor: ...
    @property
    def terms(self) -> Tensor: ...
    @property
    def total(self) -> float: ...


@runtime_checkable
class Frame(Protocol):
    @property
    def t(self) -> int: ...
    @property
    def x(self) -> Tensor: ...
    @property
    def guess(self) -> Tensor: ...
    @property
    def codec(self) -> Codec | None: ...


Timed = tuple[int, Tensor]  # a time, and what there is at it
Film = Iterable[Frame | Timed]


def matrix(
    corruption: Chain,
    kind: Literal["cumulative", "step"] = "cumulative",
    *,
    times: Sequence[int] | None = None,
    states: Sequence[int] | None = None,
    labels: Sequence[str] | None = None,
) -> "Figure":
    """Qbar_t, or Q_t, with a slider over t. `states` picks rows and columns, and `labels` names them."""
    p = corruption
    if kind not in ("cumulative", "step"):
        raise ValueError(f"kind must be 'cumulative' or 'step', got {kind!r}")
    if states is None:
        states = range(p.num_states) if p.num_states <= ALL_SHOWN else [*range(EXACT - 1), p.num_states - 1]
    shown = checks.integers("states", torch.as_tensor(states), 0, p.num_states - 1)
    names = ["mask" if state == p.mask else str(state) for state in shown.tolist()] if labels is None else labels
    if len(names) != len(shown):
        raise ValueError(f"labels must name each of the {len(shown)} states, got {len(names)}")
    if times is None:
        times = _spread(range(p.num_steps + 1), 21 if len(shown) <= EXACT else 11)
        times = sorted({1, *times[1:]})
    times = checks.integers("times", torch.as_tensor(times), int(kind == "step"), p.num_steps).tolist()

    maps = [_heatmap(p.transition(shown, t - 1 if kind == "step" else 0, t)[:, shown], p.num_states) for t in times]
    first, marked = len(times) // 4, _spread(range(len(shown)), len(shown) if len(shown) <= 33 else 5)
    axis = {"tickvals": marked, "ticktext": [_plain(names[i]) for i in marked], "constrain": "domain"}
    symbol, origin = ("Q", "t−1") if kind == "step" else ("Q̄", "0")
    stops = [
        {"label": str(t), "method": "restyle", "args": [{"visible": [i == j for j in range(len(times))]}]}
        for i, t in enumerate(times)
    ]
    return _figure(
        [each | {"visible": i == first} for i, each in enumerate(maps)],
        f"{symbol}<sub>t</sub> of {_plain(repr(p))}",
        width=560,
        height=560,
        xaxis=axis | {"title": "the chance of each x<sub>t</sub> (black is 0)"},
        yaxis=axis | {"title": f"given x<sub>{origin}</sub>", "autorange": "reversed", "scaleanchor": "x"},
        sliders=[{"steps": stops, "active": first, "currentvalue": {"prefix": "t = "}, "pad": {"t": 50}}],
    )


def _heatmap(chances: Tensor, size: int) -> dict[str, Any]:
    from plotly.colors import sequential

    colours = zip(np.linspace(1 / 255, 1, len(sequential.Viridis)).tolist(), sequential.Viridis, strict=True)
    trace = {
        "type": "heatmap",
        "z": scales.levels(chances, size),
        "zmin": 0,
        "zmax": 255,
        "colorscale": [(0, "black"), *colours],
        "colorbar": scales.ticks(size) | {"thickness": 12},
        "hoverinfo": "x+y",
    }
    if len(chances) <= EXACT:
        trace |= {"customdata": chances.numpy(), "hovertemplate": "%{y} → %{x}: %{customdata:.4g}<extra></extra>"}
    if len(chances) <= WRITTEN:
        trace |= {"text": [[f"{chance:.3f}" for chance in row] for row in chances.tolist()], "texttemplate": "%{text}"}
    return trace


def information(corruptions: Chain | Sequence[Chain] | Mapping[str, Chain], marginal: Tensor | None = None) -> "Figure":
    """The share of I(x_0; x_t) that is left at one position, against t. The data's `marginal` is flat by default."""
    if not isinstance(corruptions, Mapping):
        listed = list(corruptions) if isinstance(corruptions, Sequence) else [corruptions]
        names = [type(p).__name__ for p in listed]
        numbered = [
            f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)
        ]
        corruptions = dict(zip(numbered, listed, strict=True))
    curves = {
        name: schedules.information_curve(p, _clean(p) if marginal is None else marginal)
        for name, p in corruptions.items()
    }
    return _curves(curves, "Information left in a position", {"tickformat": ".0%"})


def _clean(p: Chain) -> Tensor:
    """Flat over the states that data can hold."""
    weights = torch.tensor([state != p.mask for state in range(p.num_states)], dtype=torch.float64)
    return weights / weights.sum()


def terms(bounds: Terms | Mapping[str, Terms]) -> "Figure":
    """The bound's term for the step from each t, in bits a position. They sum to the bound less L_T."""
    named = bounds if isinstance(bounds, Mapping) else {"bound": bounds}
    curves = {
        f"{name}: {each.total:.3f} bits": (each.times.numpy(), each.terms.numpy()) for name, each in named.items()
    }
    return _curves(curves, "The bound's term at each step", {"title": "bits a position"})


def _curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], title: str, yaxis: dict[str, Any]) -> "Figure":
    """A curve that is named after a corruption has that one's colour on the page."""
    traces, free, others = [], dict(COLOURS), cycle(OTHER_COLOURS)
    for name, (x, y) in curves.items():
        kind = next((kind for kind in free if name.lower().startswith(kind)), None)
        line = {"color": free.pop(kind) if kind else next(others), "width": 2.5}
        traces.append({"type": "scatter", "mode": "lines", "name": _plain(name), "x": x, "y": y, "line": line})
    axes = {"xaxis": {"title": "t"}, "yaxis": yaxis | {"rangemode": "tozero"}}
    return _figure(traces, title, width=720, height=380, showlegend=True, hovermode="x unified", **axes)


def frames(
    films: Frame | Film | Mapping[str, Film],
    codec: Codec | None = None,
    *,
    row: int = 0,
    count: int = 8,
    guesses: bool = True,
) -> "Figure":
    """Film strips of one `row` of a batch, at `count` of its times. A film holds frames, or pairs of t and x_t.

    A model's frames bring their codec. With none, the states themselves are drawn.
    """
    named = {"": [films]} if isinstance(films, Frame) else films if isinstance(films, Mapping) else {"": films}
    strips: dict[str, list[Timed]] = {}
    for name, film in named.items():
        chosen = _spread(list(film), count)
        whole = [each for each in chosen if isinstance(each, Frame)]
        codec = codec or next((frame.codec for frame in whole), None)
        strips[f"{name} x_t".strip()] = [(each.t, each.x) if isinstance(each, Frame) else each for each in chosen]
        if guesses and whole:
            strips[f"{name} guess".strip()] = [(frame.t, frame.guess) for frame in whole]
    strips = {
        name: [(t, x[checks.integer("row", row, 0, len(x) - 1)].cpu()) for t, x in strip]
        for name, strip in strips.items()
    }
    data = [x for strip in strips.values() for _, x in strip]
    if isinstance(codec, TextCodec):
        return _lines({name: [(t, codec.decode(x)) for t, x in strip] for name, strip in strips.items()})
    if data[0].ndim < 2:
        return _lines({name: [(t, _numbers(x)) for t, x in strip] for name, strip in strips.items()})
    top = max(1, *(int(x.max()) for x in data))
    return _sheet({name: [(t, _picture(x, codec, top)) for t, x in strip] for name, strip in strips.items()})


def laws(films: Iterable[Timed] | Mapping[str, Iterable[Timed]], *, count: int = 8) -> "Figure":
    """Film strips of distributions on a grid, from pairs of t and a law, such as `d3pm.exact` gives.

    Brightness is the square root of the chance. All share one scale, which ends at the peak of the earliest law.
    """
    named = films if isinstance(films, Mapping) else {"": films}
    strips = {name: _spread(list(film), count) for name, film in named.items()}
    peak = min((t, float(law.max())) for strip in strips.values() for t, law in strip)[1]

    def trace(law: Tensor) -> dict[str, Any]:
        cells = {"z": scales.brightness(law, peak), "customdata": law.float().numpy()}
        look = {"zmin": 0, "zmax": 255, "colorscale": "Inferno", "showscale": False}
        return {"type": "heatmap", "hovertemplate": "%{customdata:.4g}<extra></extra>"} | cells | look

    return _sheet({name: [(t, trace(law)) for t, law in strip] for name, strip in strips.items()})


def _numbers(x: Tensor) -> str:
    return " ".join(str(state) for state in x.flatten().tolist() if state >= 0)


def _picture(x: Tensor, codec: Codec | None, top: int) -> dict[str, Any]:
    """Without a codec, states are greys up to the highest, `top`, or else three channels."""
    if isinstance(codec, DrawnCodec):
        pixels = np.asarray(codec.picture(x).convert("RGB"))
    else:
        channels = x if x.shape[2:] == (3,) else x.flatten(1)[..., None].expand(-1, -1, 3)
        pixels = (channels.clamp_min(0) * 255 // top).byte().numpy()
    return {"type": "image", "z": pixels, "hoverinfo": "none"}


def _sheet(strips: Mapping[str, Sequence[tuple[int, dict[str, Any]]]]) -> "Figure":
    """A row for each strip. Every cell is scaled into a unit square, under its time."""
    across, down, traces, notes, outlines = 1.08, 1.25, [], [], []
    for i, strip in enumerate(strips.values()):
        for j, (t, trace) in enumerate(strip):
            left, top, (high, wide) = across * j, down * i, trace["z"].shape[:2]
            pixel = 1 / max(high, wide)
            traces.append(trace | {"x0": left + pixel / 2, "y0": top + pixel / 2, "dx": pixel, "dy": pixel})
            notes.append({"text": f"t = {t}", "x": left + 0.5, "y": top, "yanchor": "bottom", "showarrow": False})
            corners = {"x0": left, "x1": left + wide * pixel, "y0": top, "y1": top + high * pixel}
            outlines.append(corners | {"type": "rect", "line": {"color": "#888", "width": 1}})
    width, height = across * max(map(len, strips.values())), down * len(strips)
    rows = {"tickvals": [down * i + 0.5 for i in range(len(strips))], "ticktext": list(map(_label, strips))}
    return _figure(
        traces,
        width=round(CELL_PIXELS * width) + 130,
        height=round(CELL_PIXELS * height) + 20,
        margin={"l": 120, "r": 10, "t": 10, "b": 10, "pad": 6},
        annotations=notes,
        shapes=outlines,
        xaxis={"visible": False, "range": [-0.02, width]},
        yaxis=rows | {"range": [height - 0.23, -0.23], "showgrid": False, "zeroline": False},
    )


def _lines(strips: Mapping[str, Sequence[tuple[int, str]]]) -> "Figure":
    """A line for each frame, and a gap after each strip."""
    lines: list[str] = []
    rows = {}
    for name, strip in strips.items():
        for t, text in strip:
            rows[len(lines)] = f"{_label(name)}, t = {t}"
            lines += textwrap.wrap(text, LINE_LENGTH, drop_whitespace=False) or [""]
        lines.append("")
    trace = {
        "type": "scatter",
        "mode": "text",
        "x": [0] * len(lines),
        "text": list(map(_plain, lines)),
        "hoverinfo": "skip",
    }
    return _figure(
        [trace | {"textposition": "middle right", "textfont": {"family": "monospace", "size": 13}}],
        width=220 + 8 * max(map(len, lines)),
        height=LINE_PIXELS * len(lines) + 20,
        margin={"l": 190, "r": 10, "t": 10, "b": 10, "pad": 8},
        xaxis={"visible": False, "range": [0, 1]},
        yaxis={
            "tickvals": list(rows),
            "ticktext": list(rows.values()),
            "range": [len(lines) - 0.5, -0.5],
            "showgrid": False,
            "zeroline": False,
        },
    )


def _spread[Item](items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of them, evenly spaced, with the first and the last."""
    if not items:
        raise ValueError("there is nothing to draw. An iterator of frames can be used only once: keep them in a list")
    chosen = np.linspace(0, len(items) - 1, min(checks.integer("count", count, 1), len(items))).round()
    return [items[int(i)] for i in chosen]


def _plain(text: str) -> str:
    """Plotly reads its labels as HTML."""
    return html.escape(text, quote=False)


def _label(name: str) -> str:
    return _plain(name).replace("x_t", "x<sub>t</sub>")


def _figure(traces: Sequence[dict[str, Any]], title: str = "", **layout: Any) -> "Figure":
    from plotly.graph_objects import Figure

    usual = {"template": "plotly_white", "title": {"text": title, "font": {"size": 15}}, "showlegend": False}
    return Figure(traces, usual | {"margin": {"l": 60, "r": 20, "t": 50, "b": 50}} | layout)
