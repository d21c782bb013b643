"""A small transformer learns a visitor's list of words under absorbing noise, and makes new ones from masks."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import torch
from torch import Tensor

import d3pm
from d3pm.codecs.text import tidy
from d3pm.denoisers import NetworkDenoiser

from ..jobs import job
from ..requests import Checked
from . import learning, networks
from .chains import T
from .learning import Progress, Run

MAX_TYPED, MAX_WORDS, MAX_LETTERS, MAX_ALPHABET = 40_000, 2_000, 20, 100
BATCH, SHOWN, SCORED = 64, 24, 128  # words that a step learns from, that are made, and that the bound is taken on
PLAN = learning.Plan(steps=2000, lr=0.01, first=40, longest=130)
LISTS = [Path(__file__).parents[1] / "static" / name for name in ("lab-dinosaurs.txt", "lab-names.txt")]


class WordsRun(Run):
    text: str


class Lists(TypedDict):
    dinosaurs: str
    names: str
    longest: int  # the most characters that a list may have


class Word(TypedDict):
    letters: list[str]  # with spaces past its end
    settled: list[int]  # the step of sampling, from 1, at which each was unmasked
    copy: bool  # it is in the list


class WordsProgress(Progress):
    """The bound is an estimate on some of the list's words. It and the list's entropy are in bits a word."""

    words: list[Word]
    listed: int
    bound: float
    entropy: float


def read(text: str) -> list[str]:
    """The different words of a list, in lower case. Commas, semicolons, tabs and line breaks part them."""
    if len(text) > MAX_TYPED:
        raise ValueError(f"The list is too long. The limit is {MAX_TYPED:,} characters.")
    words = list(dict.fromkeys(filter(None, (tidy(part.lower()) for part in re.split(r"[,;\t\r\n]", text)))))
    if not words:
        raise ValueError("The list is empty. Paste some words, one to a line or with commas between.")
    if len(words) > MAX_WORDS:
        raise ValueError(f"The list has {len(words):,} different words. The limit is {MAX_WORDS:,}.")
    if len(longest := max(words, key=len)) > MAX_LETTERS:
        raise ValueError(
            f"“{longest[:MAX_LETTERS]}…” has {len(longest):,} characters. The limit is {MAX_LETTERS} a word. "
            "Put each on a line of its own, or commas between them."
        )
    if (size := len(set("".join(words)))) > MAX_ALPHABET:
        raise ValueError(f"The list uses {size:,} different characters. The limit is {MAX_ALPHABET}.")
    return words


@job(lane="quick")
def lab_lists(_: object, request: Checked) -> Iterator[Lists]:
    dinosaurs, names = (" ".join(path.read_text("utf-8").split()) for path in LISTS)
    yield {"dinosaurs": dinosaurs, "names": names, "longest": MAX_TYPED}


@job()
def lab_words(_: object, request: WordsRun) -> Iterator[WordsProgress | None]:
    """Spaces fill every word to the same length. They are states like any other, so the network learns lengths too."""
    words = read(request.text)
    alphabet, length = sorted({" ", *"".join(words)}), max(map(len, words))
    data = torch.tensor([[alphabet.index(letter) for letter in word.ljust(length)] for word in words])
    network = networks.for_words(length, len(alphabet), request.weights)
    diffusion = d3pm.Diffusion(NetworkDenoiser(network, len(alphabet)), d3pm.Absorbing(len(alphabet) + 1, steps=T))
    scored = data[torch.arange(SCORED) * len(data) // SCORED]

    def loss() -> Tensor:
        return diffusion.loss(data[torch.randint(len(data), (BATCH,))], request.ce_weight)

    for progress in learning.train(network, loss, request, PLAN):
        yield None
        if progress:
            yield {
                **progress,
                "words": _made(diffusion, alphabet, length, set(words)),
                "listed": len(words),
                "bound": length * diffusion.bound(scored, draws=4, batch_size=SCORED).total,
                "entropy": math.log2(len(words)),
            }


def _made(diffusion: d3pm.Diffusion, alphabet: list[str], length: int, listed: set[str]) -> list[Word]:
    """One letter a step, in a random order."""
    frames = torch.stack([frame.x for frame in diffusion.generate((SHOWN, length), reveal=1, guesses=False)])
    settled = (frames == len(alphabet)).sum(0)  # the frames in which it is masked
    spelt = [[alphabet[state] for state in row] for row in frames[-1].tolist()]
    return [
        {"letters": letters, "settled": steps, "copy": tidy("".join(letters)) in listed}
        for letters, steps in zip(spelt, settled.tolist(), strict=True)
    ]
