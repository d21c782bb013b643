"""A folder of pictures, with or without a subfolder for each class."""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from d3pm.codecs import ImageCodec
from d3pm.codecs.image import FORMATS

from .folders import part
from .rows import Data, Split, Spool

CHUNK = 256  # files in flight, so that a broken one is named soon


def read(root: Path, split: Split, codec: ImageCodec) -> Data:
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    chosen = part(root, suffixes, split)
    training = chosen if split == "train" else part(root, suffixes, "train")
    classes = tuple(sorted({folders[0] for folders in training.files.values() if folders}))
    # By name, so that adding pictures moves none between splits.
    paths = [path for path in chosen.files if chosen.holds(zlib.crc32(os.fsencode(path.name)))]

    def decoded(path: Path) -> np.ndarray:
        try:
            return codec.encode(path).numpy()
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    spool = Spool(np.uint8)
    with (
        ThreadPoolExecutor(os.cpu_count()) as pool,
        tqdm(total=len(paths), unit="picture", delay=2, leave=False) as bar,
    ):
        for start in range(0, len(paths), CHUNK):
            spool.extend(list(pool.map(decoded, paths[start : start + CHUNK])))
            bar.update(CHUNK)
    numbers = {(name,): i for i, name in enumerate(classes)}
    labels = np.array([numbers.get(chosen.files[path][:1], -1) for path in paths], np.int64)  # type: ignore[arg-type]
    return Data(codec, spool.finish().reshape(-1, *codec.shape), labels=labels if classes else None, classes=classes)
