"""What the Generate tab's jobs send: rows of a gallery. Each replaces the last one with its number."""

from collections.abc import Iterable, Iterator
from typing import Literal, NotRequired, TypedDict

from torch import Tensor

from .media import Medium, Sentence

STEPS = 50


class Settled(TypedDict):
    """When a blank took the state that it has."""

    step: int
    again: bool  # it had been filled before, and was masked again


class Row(TypedDict):
    row: int
    title: str
    note: str
    model: str
    medium: Literal["picture", "text"]
    items: list[str | Sentence]
    given: NotRequired[list[int]]  # tokens that differ from these are tinted
    steps: NotRequired[int]
    settled: NotRequired[list[list[Settled | None]]]  # for each item, one for each blank


Rows = Iterator[Row]


def row(number: int, title: str, medium: Medium, x: Iterable[Tensor] = (), note: str = "") -> Row:
    items = [medium.pack(each) for each in x]
    return {"row": number, "title": title, "note": note, "model": medium.name, "medium": medium.role, "items": items}


def counted(steps: int) -> str:
    return "1 step" if steps == 1 else f"{steps} steps"
