"""Which files of a folder belong to a split."""

import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .rows import Split

WORDS: dict[Split, tuple[str, ...]] = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation", "dev"),
    "test": ("test", "testing"),
}
SLOTS = 20
SHARES: dict[Split, set[int]] = {
    "valid": {9},
    "test": {19},
    "train": set(range(SLOTS)) - {9, 19},
    "all": set(range(SLOTS)),
}

Files = dict[Path, tuple[str, ...]]  # each with the folders that lead to it


@dataclass(frozen=True)
class Part:
    """Of the items in `files`, those whose number falls in one of `slots`."""

    files: Files
    slots: Collection[int] = range(SLOTS)

    def holds(self, number: int) -> bool:
        return number % SLOTS in self.slots


def split_of(name: str) -> Split | None:
    """The split that a name such as ptb.train.txt or x_val speaks of."""
    words = set(re.split("[^a-z]+", name.lower()))
    found = [split for split, names in WORDS.items() if words & set(names)]
    return found[0] if len(found) == 1 else None


@cache
def warn(message: str) -> None:
    print(f"Note: {message}", file=sys.stderr)


def part(root: Path, suffixes: Collection[str], split: Split) -> Part:
    """A folder may name its splits, by subfolders or text files. If not, a twentieth each is held out."""
    files: Files = _walk(root, suffixes) if root.is_dir() else {root: ()}
    if not files:
        raise ValueError(f"{root} holds no file that ends in {', '.join(sorted(suffixes))}")
    while all(files.values()) and len({folders[0] for folders in files.values()}) == 1:  # as unpacked archives have
        files = {path: folders[1:] for path, folders in files.items()}
    named: dict[Split | None, Files] = {}
    for path, folders in files.items():
        if root.is_dir() and (folders or ".txt" in suffixes):
            named.setdefault(split_of(folders[0] if folders else path.stem), {})[path] = folders[1:]
    # Beside "car" and "plane", a folder called "train" is a class.
    plain = any(path.name == "train.txt" and not folders for path, folders in files.items())
    if "train" not in named or (None in named and len(named) < 3 and not plain):
        return Part(files, SHARES[split])
    if None in named:
        warn(
            f"{root} names its splits, so {len(named[None])} other files, such as {next(iter(named[None]))}, go unused."
        )
    if split == "all":
        return Part({path: folders for name, each in named.items() if name for path, folders in each.items()})
    if "valid" in named or split == "test":
        return Part(named.get(split, {}))
    return Part(named["train"], SHARES["valid"] if split == "valid" else SHARES["train"] | SHARES["test"])


def is_run(folder: Path) -> bool:
    return (folder / "run.json").exists() or (folder / "model.safetensors").exists()


def _walk(root: Path, suffixes: Collection[str]) -> Files:
    """Hidden files, a data set's own notes, and the folders of runs are not data."""

    def refuse(error: OSError) -> None:
        raise error

    found = {}
    for folder, below, names in os.walk(root, onerror=refuse, followlinks=True):
        below[:] = sorted(n for n in below if not n.startswith((".", "__MACOSX")) and not is_run(Path(folder, n)))
        for path in sorted(Path(folder, name) for name in names if not name.startswith(".")):
            if path.suffix.lower() in suffixes and path.stem.lower() not in ("readme", "license", "licence"):
                found[path] = Path(folder).relative_to(root).parts
    return found
