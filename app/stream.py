"""A comparison as the viewer reads it: a header, and then a message for each moment. Heatmaps come apart."""

from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

import numpy as np

from . import columns, heatmaps
from .comparison import Comparison, Moment, Slot
from .heatmaps import Curve, Kind, Ticks
from .jobs import job
from .media import Sentence
from .playground import Playground
from .requests import Compare


class Chain(TypedDict):
    """One column's corruption of the picture, or of the text."""

    corruption: str
    caveat: str
    T: int
    times: list[int]  # for each tick of the clock
    left: list[float]  # the share of the information, likewise
    information: Curve
    states: list[int]  # those that its heatmap shows
    partial: bool  # they are not all of them
    labels: list[str] | None
    ticks: Ticks


class NoChain(TypedDict):
    reason: str


class Chains(TypedDict):
    picture: Chain | NoChain
    text: Chain | NoChain


class Header(TypedDict):
    clock: list[int]
    note: str
    columns: list[Chains]


class PictureFrame(TypedDict):
    x: str
    guess: NotRequired[str]  # on the way back


class TextFrame(TypedDict):
    x: Sentence
    guess: NotRequired[Sentence]
    confidence: NotRequired[list[float]]


class Frames(TypedDict):
    picture: PictureFrame | None
    text: TextFrame | None


class Tick(TypedDict):
    columns: list[Frames]


class Heatmaps(Compare):
    medium: Literal["picture", "text"] = "picture"
    kind: Kind = "cumulative"


class Matrices(TypedDict):
    columns: list[str | None]


@job(sampling=True)
def compare(playground: Playground, request: Compare) -> Iterator[Header | Tick]:
    comparison, numbers = Comparison(playground, request), range(len(request.columns))
    chains: list[Chains] = [
        {"picture": _chain(comparison, (i, "picture")), "text": _chain(comparison, (i, "text"))} for i in numbers
    ]
    yield Header(clock=comparison.clock, note=comparison.note, columns=chains)
    for moment in comparison.moments():
        frames: list[Frames] = [
            {"picture": _picture(comparison, moment, (i, "picture")), "text": _text(comparison, moment, (i, "text"))}
            for i in numbers
        ]
        yield Tick(columns=frames)


@job(name="heatmaps", lane="matrices")
def matrices(playground: Playground, request: Heatmaps) -> Iterator[Matrices]:
    """One kind for one medium, since the page shows one at a time. The way back has the same as the way there."""
    comparison = Comparison(playground, request)
    panels = [comparison.panels.get((i, request.medium)) for i in range(len(request.columns))]
    shown = [heatmaps.shown(panel.medium, panel.p, panel.clean) if panel else None for panel in panels]
    for tick in range(len(comparison.clock)):
        pairs = zip(panels, shown, strict=True)
        yield {"columns": [heatmaps.packed(p.p, request.kind, p.times[tick], kept) if p else None for p, kept in pairs]}


def _chain(comparison: Comparison, at: Slot) -> Chain | NoChain:
    if at in comparison.reasons:
        return NoChain(reason=comparison.reasons[at])
    panel = comparison.panels[at]
    shown = heatmaps.shown(panel.medium, panel.p, panel.clean)
    states, (times, left) = shown or range(panel.p.num_states), columns.information(panel.medium.model, panel.p)
    labelled = shown or at[1] == "text" or len(states) <= 16
    return Chain(
        corruption=panel.name,
        caveat=columns.caveat(panel.medium.model, panel.name, comparison.request.design),
        T=panel.p.num_steps,
        times=panel.times,
        left=np.interp(panel.times, times, left).round(4).tolist(),
        information={"x": times.tolist(), "y": left.round(4).tolist()},
        states=list(states),
        partial=shown is not None,
        labels=[panel.medium.label(state) for state in states] if labelled else None,
        ticks=heatmaps.ticks(panel.p.num_states),
    )


def _picture(comparison: Comparison, moment: Moment, at: Slot) -> PictureFrame | None:
    if at not in moment.x:
        return None
    pack = comparison.panels[at].medium.pack
    shown = PictureFrame(x=pack(moment.x[at]))
    if at in moment.frames:
        shown["guess"] = pack(moment.frames[at].guess[0])
    return shown


def _text(comparison: Comparison, moment: Moment, at: Slot) -> TextFrame | None:
    if at not in moment.x:
        return None
    pack = comparison.panels[at].medium.pack
    shown = TextFrame(x=pack(moment.x[at]))
    if frame := moment.frames.get(at):
        shown["guess"] = pack(frame.guess[0])
        if frame.confidence is not None:
            shown["confidence"] = frame.confidence.cpu().numpy()[0].astype(float).round(2).tolist()
    return shown
