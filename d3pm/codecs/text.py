"""Text to characters of a small alphabet."""

import re
import unicodedata
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from .. import checks

PAD = -1  # fills a batch's rows past their ends
MASK = "_"


@dataclass(frozen=True)
class CharacterCodec:
    """Lower-case letters of `alphabet`, with single spaces between words."""

    max_length: int = 128
    alphabet: str = " abcdefghijklmnopqrstuvwxyz"
    kind: Literal["characters"] = "characters"

    ordered: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.integer("max_length", self.max_length, 1)
        if " " not in self.alphabet or len(set(self.alphabet)) != len(self.alphabet):
            raise ValueError("alphabet must hold a space, and no character twice")

    @property
    def shape(self) -> tuple[int]:
        return (self.max_length,)

    @property
    def num_states(self) -> int:
        return len(self.alphabet)

    def clean(self, text: str) -> str:
        """What the model gets: case and accents go, and every run of other characters becomes one space."""
        if not text.isascii():
            text = "".join(
                c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf")
            )
        return " ".join(re.sub(f"[^{re.escape(self.alphabet)}]", " ", text.casefold()).split())

    def encode(self, text: str) -> Tensor:
        if not isinstance(text, str):
            raise ValueError(f"text must be a string, got {type(text).__name__}")
        if not text.strip():
            raise ValueError("The sentence is empty. Type a few words.")
        cleaned = self.clean(text)
        if not cleaned:
            raise ValueError(f"The sentence has no character that this model knows. It reads: {self.alphabet.strip()}")
        if len(cleaned) > self.max_length:
            raise ValueError(f"The sentence has {len(cleaned)} characters. This model reads up to {self.max_length}.")
        return torch.tensor([self.alphabet.index(c) for c in cleaned])

    def decode(self, x: Tensor) -> str:
        """The mask is shown as an underscore, and padding is dropped."""
        states = checks.shape("x", checks.integers("x", x.cpu(), PAD, self.num_states), (x.numel(),))
        return "".join((self.alphabet + MASK)[i] for i in states.tolist() if i != PAD)
