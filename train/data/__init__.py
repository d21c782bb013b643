"""Read a data set: a path, or the name of a standard one."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from d3pm.codecs import ArrayCodec, CharacterCodec, Codec, ImageCodec, PieceCodec

from ..recipe import Recipe
from . import arrays, named, pictures, text, vocabulary
from .folders import is_run, warn
from .rows import Data, Split

__all__ = ["Data", "Split", "medium", "read", "resolved"]


def medium(like: Recipe | Codec) -> str:
    if isinstance(like, Recipe):
        return like.medium
    return "pictures" if isinstance(like, ImageCodec) else "arrays" if isinstance(like, ArrayCodec) else "text"


def resolved(source: str) -> str:
    """An absolute path, or else a standard name."""
    path = Path(source).expanduser()
    name = source.lower().replace("_", "-").replace("cifar-", "cifar")
    if path.is_dir() and (is_run(path) or (name in named.NAMED and not any(path.iterdir()))):
        if name not in named.NAMED:
            raise ValueError(f"{source} holds a model, not data")
    elif path.exists() and source:
        return str(path.resolve())
    if name not in named.NAMED:
        raise FileNotFoundError(f"{source} is not a file, a folder or one of {', '.join(named.NAMED)}")
    return name


def read(source: str, split: Split, like: Recipe | Codec, *, optional: bool = False) -> Data:
    """`like` is the recipe for a new model, or an existing model's codec. An `optional` split may be empty."""
    source = resolved(source)
    standard = named.NAMED.get(source)
    path, wanted = named.fetch(source) if standard else Path(source), medium(like)
    if path.suffix.lower() in (".npz", ".npy") and path.is_file():
        if wanted == "text":
            raise ValueError(f"{source} holds arrays, but this recipe or model is for text")
        data = arrays.read(source, arrays.load(path), split, like)
    elif wanted == "text":
        codec = like if isinstance(like, CharacterCodec | PieceCodec) else vocabulary.codec(path, like)  # type: ignore[arg-type]
        data = text.read(path, split, codec, bool(standard and standard.windows) and isinstance(codec, CharacterCodec))
    elif wanted == "pictures" and path.is_dir():
        data = pictures.read(path, split, ImageCodec(like.shape) if isinstance(like, Recipe) else like)  # type: ignore[arg-type]
    else:
        forms = "a folder of them, or an .npz or .npy file" if wanted == "pictures" else "an .npz or .npy file"
        raise ValueError(f"This recipe or model is for {wanted}, and needs {forms}; got {source}")
    if not isinstance(like, Recipe) and like != data.codec:
        raise ValueError(f"{source} holds {data.codec}, but the model reads {like}")
    if not len(data) and not optional:
        raise ValueError(f"{source} has nothing in its {split} split")
    if (
        split == "train"
        and data.labels is not None
        and (absent := set(range(len(data.classes))) - set(np.unique(data.labels)))
    ):
        warn(
            f"{len(absent)} classes, such as {data.classes[min(absent)]}, have nothing in the train split of {source}."
        )
    return replace(data, credit=standard.credit) if standard else data
