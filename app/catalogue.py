"""What the script asks for first: the models on offer, the usual settings and the limits."""

from typing import Literal, TypedDict, cast

from .generation import Samples
from .guards import MAX_UPLOAD_MB
from .media import Drawable
from .playground import LARGE_PICTURES, LARGE_SENTENCE, LARGE_TEXT, Playground
from .requests import MAX_COLUMNS, MAX_EDITED, MAX_GIF_FRAMES, Column, Compare, Design


class PictureModel(Drawable):
    name: str
    download: int  # the MB that choosing it would fetch


class TextModel(TypedDict):
    name: str
    unit: Literal["character", "token"]
    download: int


class Choice(TypedDict):
    picture_model: str
    text_model: str
    sentence: str


class Opening(Choice):
    columns: list[Column]
    design: Design
    seed: int
    steps: int
    depth: int
    align: Literal["time", "information"]


class Sampling(TypedDict):
    guidance: float
    top_p: float
    text_top_p: float
    count: int


class Limits(TypedDict):
    columns: int
    edited: int
    gifFrames: int
    uploadMB: int


class Catalogue(TypedDict):
    corruptions: list[str]  # the models' own
    pictures: list[PictureModel]
    texts: list[TextModel]
    small: Choice
    large: Choice
    defaults: Opening
    sampling: Sampling
    limits: Limits


def catalogue(playground: Playground, opening: Compare) -> Catalogue:
    downloads = {name: each.megabytes for name, each in playground.large.items()}
    units = {name: text.codec.unit for name, text in playground.texts.items()}
    units[LARGE_TEXT] = "token"
    return {
        "corruptions": playground.own_corruptions,
        "pictures": [
            {**playground.described(name).drawable(), "name": name, "download": downloads.get(name, 0)}
            for name in (*playground.pictures, LARGE_PICTURES)
        ],
        "texts": [{"name": name, "unit": unit, "download": downloads.get(name, 0)} for name, unit in units.items()],
        "small": cast(Choice, playground.choice(False)),
        "large": {"picture_model": LARGE_PICTURES, "text_model": LARGE_TEXT, "sentence": LARGE_SENTENCE},
        "defaults": cast(Opening, opening.model_dump(exclude={"picture"})),
        "sampling": cast(Sampling, Samples().model_dump(include=set(Sampling.__annotations__))),
        "limits": {
            "columns": MAX_COLUMNS,
            "edited": MAX_EDITED,
            "gifFrames": MAX_GIF_FRAMES,
            "uploadMB": MAX_UPLOAD_MB,
        },
    }
