"""One comparison: a picture and a sentence, corrupted and rebuilt under each chosen corruption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from torch import Tensor

import d3pm
from d3pm.codecs import CharacterCodec
from d3pm.codecs.image import Picture

# A column's corruption for each medium. Letters have no order, so text gets neighbours in Gaussian's place.
COLUMNS = {
    "uniform": {"picture": "uniform", "text": "uniform"},
    "absorbing": {"picture": "absorbing", "text": "absorbing"},
    "gaussian": {"picture": "gaussian", "text": "neighbours"},
}
GRID = "ends"  # one clock needs one grid for all columns
MAX_STEPS, MAX_SEED, MAX_TYPED = 200, 2**32 - 1, 10_000

SENTENCE = "the children walked to the market in the early morning"
STEPS, DEPTH, SEED = 50, 400, 0


@dataclass(frozen=True)
class Moment:
    """One tick of the clock. For each medium, a state for each column."""

    t: int
    x: dict[str, list[Tensor]]
    guess: dict[str, list[Tensor]] | None = None  # on the way back only


class Playground:
    def __init__(self, device: str = "auto") -> None:
        self.models = {"picture": d3pm.load("fashion-mnist", device), "text": d3pm.load("lm1b-char", device)}
        self.num_steps = self.models["picture"].config.steps
        codec = self.models["text"].codec
        assert isinstance(codec, CharacterCodec)
        self.characters = codec

    def corruption(self, medium: str, column: str) -> d3pm.Corruption:
        return self.models[medium].corruption(COLUMNS[column][medium])


class Comparison:
    """Raises ValueError, in words for the visitor, before any work is done."""

    def __init__(
        self,
        playground: Playground,
        picture: Picture,
        sentence: str | None,
        corruptions: Sequence[str] | None,
        steps: Any,
        depth: Any,
        seed: Any,
    ) -> None:
        self.playground, self.models = playground, playground.models
        self.columns = [name for name in COLUMNS if name in (corruptions or ())]
        if not self.columns:
            raise ValueError("Choose at least one corruption.")
        steps = whole("The number of steps", steps, 1, MAX_STEPS)
        depth = whole("The time to corrupt up to", depth, 1, playground.num_steps)
        self.seed = whole("The seed", seed, 0, MAX_SEED)
        self.times = d3pm.schedules.time_grid(playground.corruption("picture", "uniform"), depth, steps, GRID)[::-1]
        self.sentence, self.note = _read(playground.characters, sentence or "")
        inputs = {"picture": picture, "text": self.sentence}
        self.clean = {medium: model.encode(inputs[medium])[None] for medium, model in self.models.items()}

    def moments(self) -> Iterator[Moment]:
        """Forward along one trajectory, then the model's way back. Both include their two ends."""
        chains = {m: [self.playground.corruption(m, column) for column in self.columns] for m in self.models}
        # Each panel has its own stream, so its frames do not depend on which others are shown.
        streams = {m: [d3pm.Streams(self.seed, f"{m} {column}") for column in self.columns] for m in self.models}
        x = {medium: [clean] * len(self.columns) for medium, clean in self.clean.items()}
        yield Moment(0, x)
        for s, t in pairwise(self.times):
            x = {m: [p.advance(xs, s, t, r) for p, xs, r in zip(chains[m], x[m], streams[m], strict=True)] for m in x}
            yield Moment(t, x)
        grid = self.times[::-1]
        ways_back = [self.models[m].compare(x[m], grid[0], chains[m], grid=grid, seed=self.seed) for m in x]
        for t, *frames in zip(grid, *ways_back, strict=True):
            media = dict(zip(x, frames, strict=True))
            yield Moment(t, {m: [f.x for f in media[m]] for m in x}, {m: [f.guess for f in media[m]] for m in x})

    def plain(self, medium: str, x: Tensor) -> Any:
        """A picture as rows of grey levels, or a sentence as a string with _ for the mask."""
        return self.models[medium].decode(x[0]) if medium == "text" else x[0, ..., 0].tolist()

    def result(self) -> dict[str, Any]:
        """The whole comparison as plain data."""
        moments = list(self.moments())
        forward, reverse = moments[: len(self.times)], moments[len(self.times) :]

        def panel(i: int, column: str, medium: str) -> dict[str, Any]:
            return {
                "corruption": COLUMNS[column][medium],
                "forward": [self.plain(medium, moment.x[medium][i]) for moment in forward],
                "reverse": [self.plain(medium, moment.x[medium][i]) for moment in reverse],
                "guess": [self.plain(medium, moment.guess[medium][i]) for moment in reverse if moment.guess],
            }

        columns = {name: {m: panel(i, name, m) for m in self.models} for i, name in enumerate(self.columns)}
        return {"times": self.times, "sentence": self.sentence, "note": self.note, "columns": columns}


def whole(what: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high or value % 1:
        raise ValueError(f"{what} must be a whole number from {low} to {high:,}.")
    return int(value)


def _read(codec: CharacterCodec, typed: str) -> tuple[str, str]:
    """The sentence as the model gets it, and a note if that is not what was typed."""
    if len(typed) > MAX_TYPED:
        raise ValueError(f"The sentence is too long. The model reads up to {codec.max_length} characters.")
    cleaned = codec.clean(typed)
    if len(cleaned) > codec.max_length:
        return cleaned[: codec.max_length].strip(), f"The model reads only the first {codec.max_length} characters."
    if not cleaned or cleaned == typed.strip():
        return cleaned or typed, ""  # the codec explains why it cannot read an empty one
    return cleaned, f"The model knows only a to z and the space, so it got: {cleaned}"
