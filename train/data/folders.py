"""Which files of a folder belong to a split."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from .rows import Split

NAMES: dict[str, Split] = {"train": "train", "valid": "valid", "val": "valid", "validation": "valid", "test": "test"}
SLOTS = 20
SHARES: dict[Split, set[int]] = {"valid": {9}, "test": {19}, "train": set(range(SLOTS)) - {9, 19}}


@dataclass(frozen=True)
class Part:
    """Of the items in `files`, those whose number falls in one of `slots`."""

    files: dict[Path, tuple[str, ...]]  # each with the folders that lead to it from the split's own
    slots: Collection[int] = range(SLOTS)

    def holds(self, number: int) -> bool:
        return number % SLOTS in self.slots


def part(root: Path, suffixes: Collection[str], split: Split) -> Part:
    """A folder may name its splits, by subfolders or files. What it does not name is held out: a twentieth each."""
    files: dict[Path, tuple[str, ...]] = _walk(root, suffixes) if root.is_dir() else {root: ()}
    if not files:
        raise ValueError(f"{root} holds no file that ends in {', '.join(sorted(suffixes))}")
    named: dict[Split | None, dict[Path, tuple[str, ...]]] = {}
    by_file = (
        any(not folders and path.stem.lower() == "train" for path, folders in files.items()) and ".txt" in suffixes
    )
    for path, folders in files.items():
        if by_file != bool(folders):
            named.setdefault(NAMES.get((path.stem if by_file else folders[0]).lower()), {})[path] = folders[1:]
    # Beside "car" and "plane", a folder called "train" is a class.
    if not root.is_dir() or "train" not in named or (None in named and not by_file and len(named) < 3):
        return Part(files, SHARES[split])
    if "valid" in named or split == "test":
        return Part(named.get(split, {}))
    return Part(named["train"], SHARES["valid"] if split == "valid" else SHARES["train"] | SHARES["test"])


def _walk(root: Path, suffixes: Collection[str]) -> dict[Path, tuple[str, ...]]:
    def refuse(error: OSError) -> None:
        raise error

    found = {}
    for folder, below, names in os.walk(root, onerror=refuse, followlinks=True):
        below[:] = sorted(name for name in below if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                found[Path(folder, name)] = Path(folder).relative_to(root).parts
    return found
