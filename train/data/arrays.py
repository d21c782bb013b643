"""Pictures, sequences or label maps that are arrays already: .npz and .npy files."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from d3pm.codecs import ArrayCodec, Codec, ImageCodec

from ..recipe import Recipe
from .folders import SHARES, SLOTS, WORDS, split_of
from .rows import Data, Split

HELD_OUT = 12  # without x_valid, the last twelfth of x_train validates: 5,000 of 60,000
MAX_CLASSES = 100_000


def load(path: Path) -> dict[str, np.ndarray]:
    """The file's arrays by name. A lone array is called x."""
    try:
        opened = np.load(path, mmap_mode="r")
        if isinstance(opened, np.ndarray):
            return {"x": opened}
        with opened:
            if len(opened) == 1:
                return {_usual(opened.files[0]) or "x": opened[opened.files[0]]}
            return {usual: opened[name] for name in opened if (usual := _usual(name))}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
        raise ValueError(f"{path} cannot be read: {reason}") from None


def _usual(name: str) -> str | None:
    """x_valid for X_val or validation_images, and so on. None for an array that is not needed."""
    words, split = (
        set(re.split("[^a-z]+", name.lower())) - {word for each in WORDS.values() for word in each},
        split_of(name),
    )
    kind = "x" if words <= {"x", "images"} else "y" if words <= {"y", "labels"} else None
    return name if name == "classes" else kind and (f"{kind}_{split}" if split else kind)


def read(source: object, arrays: Mapping[str, np.ndarray], split: Split, like: Recipe | Codec) -> Data:
    """`like` is the recipe for a new model, or an existing model's codec."""
    if split == "all":
        sets = [name for name in arrays if name[0] == "x"]
        arrays = {"x": np.concatenate([arrays[name] for name in sets])} if sets else {}
    if "x_train" not in arrays and "x" not in arrays and f"x_{split}" not in arrays:
        raise ValueError(f"{source} needs an array x_train, or x, or just one array")
    suffix = f"_{split}" if f"x_{split}" in arrays else "_train" if "x_train" in arrays else ""
    if suffix == "_train" and split == "test":
        raise ValueError(f"{source} has no array x_test")
    x = arrays[f"x{suffix}"]
    if x.dtype.kind not in "iub" or x.ndim < 2 or not x.size:
        raise ValueError(f"{source}: x{suffix} must hold integers, a datum a row; got {x.dtype} of shape {x.shape}")
    rows: slice | np.ndarray = slice(None)
    if not suffix:
        rows = np.isin(np.arange(len(x)) % SLOTS, list(SHARES[split]))
    elif suffix == "_train" and "x_valid" not in arrays:
        cut = len(x) - len(x) // HELD_OUT
        rows = slice(cut) if split == "train" else slice(cut, None)
    codec = _codec(source, x, arrays, like)
    if x.min() < 0 or x.max() >= codec.num_states:
        raise ValueError(f"{source}: x{suffix} must lie in 0..{codec.num_states - 1}, got {x.min()} to {x.max()}")
    values = x[rows].reshape(-1, *codec.shape)
    if f"y{suffix}" not in arrays:
        return Data(codec, values)
    labels, names = arrays[f"y{suffix}"].ravel(), arrays.get("classes")
    if labels.dtype.kind in "US":
        names, labels = np.unique(labels, return_inverse=True)
    most = MAX_CLASSES if names is None else len(names)
    if labels.size != len(x) or labels.dtype.kind not in "iub" or labels.min() < 0 or labels.max() >= most:
        raise ValueError(f"{source}: y{suffix} must hold a class name, or a number from 0 to {most - 1}, for each row")
    names = np.arange(int(labels.max()) + 1) if names is None else names
    return Data(codec, values, labels=labels.astype(np.int64)[rows], classes=tuple(names.astype(str).tolist()))


def _codec(source: object, x: np.ndarray, arrays: Mapping[str, np.ndarray], like: Recipe | Codec) -> Codec:
    shape = x.shape[1:]
    if isinstance(like, ImageCodec) or (isinstance(like, Recipe) and like.medium == "pictures"):
        if len(shape) < 2 or shape[2:] not in ((), (1,), (3,)):
            raise ValueError(f"{source}: pictures must be (N, H, W) or (N, H, W, 3), got {x.shape}")
        if x.dtype != np.uint8 and x.max() <= 1:
            raise ValueError(f"{source}: pictures run from 0 to 255. For two states, use the arrays recipe")
        return ImageCodec(
            (shape[0], shape[1], (*shape, 1)[2]), like.num_states if isinstance(like, ImageCodec) else 256
        )
    if shape[2:] not in ((), (1,)):
        raise ValueError(f"{source}: arrays must be (N, L) or (N, H, W), got {x.shape}")
    if not isinstance(like, Recipe):
        return ArrayCodec(shape[:2], like.num_states, like.ordered)
    largest = max(
        int(value.max(initial=1)) for name, value in arrays.items() if name[0] == "x" and value.dtype.kind in "iub"
    )
    return ArrayCodec(shape[:2], like.states or largest + 1, like.ordered)
