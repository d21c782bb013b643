"""A model as the page uses it: what it reads, which corruptions it takes, and its data as the browser gets them."""

import base64
import codecs
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import d3pm
from d3pm.codecs import ArrayCodec, CharacterCodec, ImageCodec, TextCodec
from d3pm.config import Figure
from d3pm.networks import EvidenceNetwork

from .requests import MAX_POSITIONS

EXAMPLES = Path(__file__).parent / "examples"
BLANK = "_"
MAX_GAUSSIAN = 512  # states; beyond, its tables take minutes


class Unsuited(ValueError):
    """This model cannot take this corruption. The message says why."""


def packed(values: Any) -> str:
    """Integers as base64: a byte each if they fit, and else four."""
    array = np.asarray(values)
    return base64.b64encode(array.astype("u1" if array.max() < 256 else "<i4").tobytes()).decode()


class Medium:
    """Either half of a column."""

    role: str
    figures: Sequence[Figure] = ()

    def __init__(self, name: str, model: d3pm.Model) -> None:
        self.name, self.model, self.figures = name, model, model.config.figures
        self.num_states, self.ordered, self.marginal = model.num_states, model.codec.ordered, model.marginal

    def usual(self, kind: str) -> tuple[str, d3pm.Corruption]:
        """The model's own corruption for a column, with its name. Unordered states get neighbours for Gaussian."""
        name = "neighbours" if kind == "gaussian" and not self.ordered else kind
        if name == "neighbours" and name not in self.model.corruptions:
            raise Unsuited(
                f"Its {self.num_states:,} states have no order for Gaussian noise to follow, and this model was not "
                "trained for the stand-in, neighbours, which on the paper's large vocabulary did worse than uniform."
            )
        if name not in self.model.corruptions:
            raise Unsuited(f"This model was not trained for {name} noise.")
        if kind == "gaussian" and self.num_states > MAX_GAUSSIAN:
            raise Unsuited(f"Beyond {MAX_GAUSSIAN} states, {name} noise is too slow for the page.")
        return name, self.model.corruption(name)

    def require_any_noise(self) -> None:
        if not isinstance(self.model.network, EvidenceNetwork):
            raise Unsuited("This network is told t, so it knows only the corruption and schedule of its training.")

    def reverse(
        self, xts: Sequence[Tensor], times: Sequence[Sequence[int]], chains: Sequence[d3pm.Corruption], **options: Any
    ) -> Iterator[list[d3pm.Frame]]:
        return self.model.compare(xts, times, chains, **options)

    def logits(self, xt: Tensor, t: int, p: d3pm.Corruption) -> Tensor:
        return self.model.predict(xt, t, p).cpu()

    def bound(self, x: Tensor, p: d3pm.Corruption, draws: int) -> d3pm.Bound:
        return self.model.bits_per_dim(x, p, draws=draws, batch_size=4)

    def shaped(self, states: Sequence[int]) -> Tensor:
        """A batch of one."""
        return torch.tensor([states])

    def label(self, state: int) -> str:
        return str(state) if state < self.num_states else "mask"

    def near(self, states: Sequence[int]) -> list[int]:
        """For each state, the one whose embedding is most like its own."""
        table = self._embeddings()
        if table is None:
            return [min(state + 1, self.num_states - 1) for state in states]
        points, rows = (
            torch.nn.functional.normalize(table.detach().cpu()[: self.num_states], dim=1),
            torch.tensor(states),
        )
        return (points[rows] @ points.T).scatter_(1, rows[:, None], -2).argmax(1).tolist()

    def _embeddings(self) -> Tensor | None:
        return getattr(getattr(self.model.network, "tokens", None), "weight", None)

    def pack(self, x: Tensor) -> Any:
        raise NotImplementedError

    def plain(self, x: Tensor) -> Any:
        raise NotImplementedError


class Pictures(Medium):
    """Pictures, and arrays, which are drawn as pictures."""

    role = "picture"

    def __init__(self, name: str, model: d3pm.Model) -> None:
        super().__init__(name, model)
        if math.prod(model.shape) > MAX_POSITIONS:
            raise ValueError(f"{name} has shape {model.shape}. The page shows up to {MAX_POSITIONS:,} positions.")
        files = sorted((EXAMPLES / name).glob("*.png")) if name in d3pm.checkpoint.bundled() else []
        self.examples = {path.stem.partition("-")[2]: model.codec.encode(path) for path in files}  # type: ignore[arg-type]
        if not files:
            self.examples = {f"sample {i + 1}": x.cpu() for i, x in enumerate(model.sample(4, steps=25, seed=0))}

    def shaped(self, states: Sequence[int]) -> Tensor:
        if len(states) != math.prod(self.model.shape):
            raise ValueError(f"That picture does not have the shape of {self.name}. Choose one again.")
        return torch.tensor(states).view(1, *self.model.shape)

    def decoded(self, content: bytes) -> Tensor:
        """A file as a visitor brought it."""
        if isinstance(self.model.codec, ImageCodec):
            return self.model.codec.encode(io.BytesIO(content))
        try:
            file = io.BytesIO(content)
            np.lib.format.read_magic(file)
            shape = np.lib.format.read_array_header_1_0(file)[0]  # read first, as NumPy would take memory on its word
            return self.model.codec.encode(np.load(io.BytesIO(content)) if shape == self.model.shape else None)  # type: ignore[arg-type]
        except ValueError:
            raise ValueError(
                f"{self.name} reads an .npy file of shape {self.model.shape}, holding integers under {self.num_states}."
            ) from None

    def pack(self, x: Tensor) -> str:
        return packed(x.cpu())

    def plain(self, x: Tensor) -> Any:
        """Rows of levels; in colour, of their three channels."""
        return (x[..., 0] if x.shape[2:] == (1,) else x).tolist()

    def catalogue(self) -> dict[str, Any]:
        codec, shape = self.model.codec, self.model.shape
        drawn = codec if isinstance(codec, ArrayCodec) else ArrayCodec((1,), self.num_states, ordered=True)
        fold = shape[0] if shape[0] <= 16 else math.ceil(math.sqrt(shape[0]))  # a long sequence wraps like text
        return {
            "name": self.name,
            "shape": (-(-shape[0] // fold), fold, 1) if len(shape) == 1 else (*shape, 1)[:3],
            "size": math.prod(shape),
            "states": self.num_states,
            "array": isinstance(codec, ArrayCodec),
            "palette": packed(drawn.palette),
            "classes": self.model.classes,
            "examples": {name: self.pack(x) for name, x in self.examples.items()},
        }


class Text(Medium):
    role = "text"

    def __init__(self, name: str, model: d3pm.Model) -> None:
        super().__init__(name, model)
        assert isinstance(model.codec, TextCodec)
        self.codec: Any = model.codec
        self.mask = self.num_states

    def read(self, typed: str) -> tuple[Tensor, str]:
        """The sentence as a batch of one, and a note if the model got something other than what was typed."""
        states, limit = self.codec.tokens(self.codec.clean(typed)), self.codec.max_length
        if not typed.strip():
            raise ValueError("The sentence is empty. Type a few words.")
        if not states:
            raise ValueError("The sentence has no character that this model knows. Try another text model.")
        x = torch.tensor([states[:limit]])
        if len(states) > limit:
            x = x[:, :-1] if self.codec.spellings[states[limit - 1]] == b" " else x
            return x, f"The model reads only the first {limit} {self.codec.unit}s."
        return x, self.changed(typed, x[0])

    def changed(self, typed: str, x: Tensor) -> str:
        """A note, if `x` spells something other than what was typed, spaces aside."""
        got = self.plain(x)
        return (
            ""
            if got.replace(" ", "") == "".join(typed.split())
            else f"The model cannot spell all of that, so it got: {got}"
        )

    def blanks(self, typed: str) -> Tensor:
        """As `read`, with -1 for each underscore."""
        parts = typed.strip().split(BLANK)
        if len(parts) == 1:
            raise ValueError(f"Put a {BLANK} for each {self.codec.unit} that the model is to fill in.")
        states = [state for part in parts for state in (*self._between_blanks(part), -1)][:-1]
        if len(states) > self.codec.max_length:
            raise ValueError(f"The model reads up to {self.codec.max_length} {self.codec.unit}s, blanks included.")
        return torch.tensor([states])

    def _between_blanks(self, part: str) -> list[int]:
        if not isinstance(self.codec, CharacterCodec):
            return self.codec.tokens(self.codec.clean(part))
        guard = self.codec.alphabet.strip()[0]  # so that the spaces beside a blank are kept
        return self.codec.tokens(self.codec.clean(guard + part + guard))[1:-1]

    def label(self, state: int) -> str:
        if state == self.mask:
            return "mask"
        spelling = self.codec.spellings[state]
        word = spelling.decode(errors="ignore")
        if not word or not word.isprintable():
            return f"‹{spelling.hex()}›"
        # A dot marks a token that goes on with the word before it.
        return "␣" if word == " " else word[1:] if word[0] == " " else "·" * (self.codec.unit == "token") + word

    def pack(self, x: Tensor) -> dict[str, Any]:
        """A character that takes several tokens is shown on the last of them."""
        states, reader = [state for state in x.tolist() if state >= 0], codecs.getincrementaldecoder("utf-8")("replace")
        words = [reader.decode(self.codec.spellings[state], i == len(states) - 1) for i, state in enumerate(states)]
        words[0] = words[0].removeprefix(" " * (self.codec.unit == "token"))
        return {"x": states, "words": words, "mask": self.mask}

    def plain(self, x: Tensor) -> str:
        return "".join(self.pack(x)["words"])
