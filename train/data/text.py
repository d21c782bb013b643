"""UTF-8 text files, a row a line, read in bounded memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from d3pm.codecs import CharacterCodec, PieceCodec

from .folders import Part, part
from .rows import Data, Split, Spool

SUFFIXES = (".txt", ".text", ".md")
CHUNK = 1 << 14  # characters of a long line that are handled at once
FLUSH = 1 << 18


def files(root: Path, split: Split) -> Part:
    return part(root, SUFFIXES, split)


def lines(chosen: Part) -> Iterator[str]:
    """The lines that are not blank. A very long one comes in parts, cut between words."""
    every = (line for path in chosen.files for line in _lines(path) if not line.isspace())
    return (line for number, line in enumerate(every) if chosen.holds(number))


def _lines(path: Path) -> Iterator[str]:
    rest = ""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(CHUNK):
                if "\0" in line:
                    raise ValueError(f"{path} is not UTF-8 text: it holds zero bytes, as UTF-16 and binary files do")
                line, rest = rest + line, ""
                if not line.endswith("\n") and len(line) >= CHUNK and " " in line[1:]:
                    line, _, rest = line.rpartition(" ")
                yield line
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 ({error.reason}). Save it as UTF-8.") from None
    if rest:
        yield rest


def read(root: Path, split: Split, codec: CharacterCodec | PieceCodec, windows: bool = False) -> Data:
    """A long line is cut between words, and every piece is kept. `windows` cuts blindly, as text8's users do."""
    spool, edges = Spool(np.min_scalar_type(codec.num_states)), Spool(np.int64)
    states: list[int] = []
    ends = [0]
    for row in tqdm((_windows if windows else _rows)(files(root, split), codec), unit="row", delay=2, leave=False):
        states += row
        ends.append(spool.count + len(states))
        if len(states) > FLUSH:
            spool.extend(states)
            edges.extend(ends)
            states, ends = [], []
    spool.extend(states)
    edges.extend(ends)
    return Data(codec, spool.finish(), edges.finish())


def _rows(chosen: Part, codec: CharacterCodec | PieceCodec) -> Iterator[list[int]]:
    size, spellings = codec.max_length, codec.spellings
    typed = kept = 0
    for line in lines(chosen):
        cleaned = codec.clean(line)
        typed, kept = typed + len(line.strip()), kept + len(cleaned) - cleaned.count("\ufffd")
        states, start = codec.tokens(cleaned), 0
        while len(states) - start > size:
            end = next((i for i in range(start + size, start, -1) if spellings[states[i]][:1] == b" "), start + size)
            yield states[start:end]
            start = end + (isinstance(codec, CharacterCodec) and spellings[states[end]] == b" ")
        if start < len(states):
            yield states[start:]
    if kept < typed / 2:
        where = next(iter(chosen.files))
        raise ValueError(
            f"Most of {where} lies outside the model's alphabet. Train anew, with --set tokens=characters."
        )


def _windows(chosen: Part, codec: CharacterCodec | PieceCodec) -> Iterator[list[int]]:
    for path in chosen.files:
        with path.open(encoding="ascii") as file:
            while window := file.read(codec.max_length):
                yield codec.tokens(window)
