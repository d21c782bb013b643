"""Sentences, between a model and the browser."""

import codecs
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypedDict

import torch
from torch import Tensor

import d3pm
from d3pm import checks

from .base import Medium

WIDE, MAX_WIDE = 16_384, 48  # a vocabulary larger than the first gets only so many tokens
NAMED = 4  # of the characters that a model lacks


class Sentence(TypedDict):
    x: list[int]
    words: list[str]  # how each of those states is shown
    mask: int


@lru_cache(maxsize=64)  # most frames, and most guesses, repeat the last
def _decoded(spellings: tuple[bytes, ...]) -> tuple[str, ...]:
    reader = codecs.getincrementaldecoder("utf-8")("replace")
    *words, last = map(reader.decode, spellings)
    return *words, last + reader.decode(b"", True)


def _lacking(typed: str, got: str) -> str:
    """In words, what the first has and the second has not, such as "capital letters or “!”"."""
    lost = [c for c in dict.fromkeys(unicodedata.normalize("NFC", typed)) if c not in got and not c.isspace()]
    capitals = [c for c in lost if c.isupper() and c.lower() in got]
    others = [f"“{c}”" for c in lost if c not in capitals and c.isprintable()]
    kinds = ["capital letters"] if capitals else []
    kinds += others if len(others) <= NAMED else [*others[:NAMED], "the like"]
    return " or ".join(filter(None, [", ".join(kinds[:-1]), *kinds[-1:]]))


class Text(Medium):
    role = "text"

    def __init__(self, name: str, model: d3pm.Model) -> None:
        super().__init__(name, model)
        self.codec: Any = model.codec
        self.mask = model.codec.mask
        self.limit = min(model.shape[0], MAX_WIDE) if model.num_states > WIDE else model.shape[0]

    def shaped(self, states: Sequence[int]) -> Tensor:
        checks.integer(f"The number of {self.codec.unit}s", len(states), 1, self.limit)
        return torch.tensor([states])

    def read(self, typed: str) -> tuple[Tensor, str]:
        """The sentence as a batch of one, and a note if the model got something other than what was typed."""
        states, limit = self.codec.tokens(self.codec.clean(typed)), self.limit
        if not typed.strip():
            raise ValueError("The sentence is empty. Type a few words.")
        if not states:
            raise ValueError("The sentence has no character that this model knows. Try another text model.")
        x = torch.tensor([states])
        if len(states) <= limit:
            return x, self.changed(typed, x[0])
        note = f"The model reads only the first {limit} {self.codec.unit}s."
        if lacking := _lacking(typed, self.plain(x[0])):
            note += f" It knows no {lacking}."
        return x[:, : limit - (self.codec.spellings[states[limit - 1]] == b" ")], note

    def changed(self, typed: str, x: Tensor) -> str:
        """A note, if `x` spells something other than what was typed, spaces aside."""
        got = self.plain(x)
        if "".join(got.split()) == "".join(unicodedata.normalize("NFC", typed).split()):
            return ""
        lacking = _lacking(typed, got)
        return f"This model knows no {lacking}, so it got: {got}" if lacking else f"The model got: {got}"

    def label(self, state: int) -> str:
        if state == self.mask:
            return "mask"
        spelling = self.codec.spellings[state]
        word = spelling.decode(errors="ignore")
        if not word or not word.isprintable():
            return f"‹{spelling.hex()}›"
        # A dot marks a token that goes on with the word before it.
        return "␣" if word == " " else word[1:] if word[0] == " " else "·" * (self.codec.unit == "token") + word

    def pack(self, x: Tensor) -> Sentence:
        """A character that takes several tokens is shown on the last of them."""
        states = [state for state in x.tolist() if state >= 0]
        words = [*_decoded(tuple(map(self.codec.spellings.__getitem__, states)))]
        words[0] = words[0].removeprefix(" " * (self.codec.unit == "token"))
        return {"x": states, "words": words, "mask": self.mask}

    def plain(self, x: Tensor) -> str:
        return "".join(self.pack(x)["words"])
