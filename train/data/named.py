"""Standard data sets by name, downloaded once into the cache."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock

from .rows import cache

TEXT8_HELD_OUT = 20  # the last two twentieths validate and test: 5M characters each


def _pictures(kind: str) -> Callable[["Named", Path], None]:
    def prepare(_: Named, folder: Path) -> None:
        from torchvision import datasets  # slow to import

        train, test = (getattr(datasets, kind)(folder.parent, train=flag, download=True) for flag in (True, False))
        names = [name.rpartition(" - ")[2].lower() for name in train.classes]  # MNIST's are such as "0 - zero"
        arrays = {"x_train": train.data, "y_train": train.targets, "x_test": test.data, "y_test": test.targets}
        np.savez(
            folder / "data.npz", classes=names, allow_pickle=False, **{k: np.asarray(v) for k, v in arrays.items()}
        )

    return prepare


def _unpacked(named: "Named", scratch: Path) -> Path:
    archive = scratch / Path(named.url).name
    torch.hub.download_url_to_file(named.url, str(archive), named.sha256)
    shutil.unpack_archive(archive, scratch / "unpacked")  # its checksum is known, and so is what it holds
    return scratch / "unpacked"


def _text8(named: "Named", folder: Path) -> None:
    whole = (_unpacked(named, folder.parent) / "text8").read_bytes()
    size = len(whole) // TEXT8_HELD_OUT
    for split, part in (("train", whole[: -2 * size]), ("valid", whole[-2 * size : -size]), ("test", whole[-size:])):
        (folder / f"{split}.txt").write_bytes(part)


def _lm1b(named: "Named", folder: Path) -> None:
    unpacked = _unpacked(named, folder.parent)
    shards = {
        "train": "training-*/news.en-*",
        "valid": "*/news.en.heldout-00001-*",
        "test": "*/news.en.heldout-00000-*",
    }
    for split, pattern in shards.items():
        (folder / split).mkdir()
        for shard in list(unpacked.glob(f"*/{pattern}")):
            shard.rename(folder / split / f"{shard.name}.txt")


@dataclass(frozen=True)
class Named:
    prepare: Callable[["Named", Path], None]  # fills a folder, and may use its parent as scratch
    credit: str
    url: str = ""
    sha256: str = ""
    windows: bool = False


NAMED = {
    "mnist": Named(_pictures("MNIST"), "MNIST (LeCun, Cortes and Burges, 1998)"),
    "fashion-mnist": Named(_pictures("FashionMNIST"), "Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017; MIT licence)"),
    "cifar10": Named(_pictures("CIFAR10"), "CIFAR-10 (Krizhevsky, Nair and Hinton, 2009)"),
    "text8": Named(
        _text8,
        "text8 (Mahoney), from Wikipedia",
        "https://mattmahoney.net/dc/text8.zip",
        "a6640522afe85d1963ad56c05b0ede0a0c000dddc9671758a6cc09b7a38e5232",
        windows=True,
    ),
    "lm1b": Named(
        _lm1b,
        "The One Billion Word Benchmark (Chelba et al., 2013)",
        "https://www.statmt.org/lm-benchmark/1-billion-word-language-modeling-benchmark-r13output.tar.gz",
        "01ba60381110baf7f189dfd2b8374de371e8c9a340835793f190bdae9e90a34e",
    ),
}


def fetch(name: str) -> Path:
    """The set as files that a user might have brought. They appear whole or not at all."""
    folder = cache() / name
    with FileLock(cache() / f".{name}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache()) as scratch:
                (ready := Path(scratch, "ready")).mkdir()
                try:
                    NAMED[name].prepare(NAMED[name], ready)
                except (OSError, RuntimeError) as error:
                    raise OSError(f"{name} could not be downloaded: {' '.join(str(error).split())}") from None
                ready.rename(folder)
    return folder / "data.npz" if (folder / "data.npz").exists() else folder
