"""The models on offer. Whoever starts the server chooses them; a visitor only picks among them by name."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import d3pm
from d3pm import checkpoint
from d3pm.loading import locate

from .large import Large
from .media import Medium, Pictures, Text
from .requests import SENTENCE, Inputs

SMALL = ("fashion-mnist", "cifar10", "lm1b-char", "lm1b")
LARGE_PICTURES, LARGE_TEXT = "cifar10-large", "lm1b-large"
LARGE_SENTENCE = "The children walked to the market early on Saturday morning."


class Playground:
    """`extra` names folders or Hub ids. They come first, and so are the defaults.

    With `large`, the page opens on the large models. None does so once they are on disk, and always on a Space.
    """

    def __init__(self, device: str = "auto", extra: Sequence[str] = (), large: bool | None = False) -> None:
        self.pictures: dict[str, Pictures] = {}
        self.texts: dict[str, Text] = {}
        self.large = {
            name: Large(checkpoint.BUNDLED / name, device, shown_as)
            for name, shown_as in ((LARGE_PICTURES, Pictures), (LARGE_TEXT, Text))
        }
        if large is None:
            large = "SPACE_ID" in os.environ or not any(each.megabytes for each in self.large.values())
        self.opens_large = large
        sources: dict[Path, str | Path] = {locate(source): source for source in extra}
        for folder, source in (
            sources | {checkpoint.BUNDLED / name: checkpoint.BUNDLED / name for name in SMALL}
        ).items():
            model, name = d3pm.load(source, device), Path(source).expanduser().resolve().name
            while folder.parent != checkpoint.BUNDLED and name in (*SMALL, *self.large, *self.pictures, *self.texts):
                name += " (yours)"
            if model.codec.medium == "text":
                self.texts[name] = Text(name, model)
            else:
                self.pictures[name] = Pictures(name, model)

    def picture(self, name: str = "") -> Pictures:
        return self._offered(self.pictures, name, LARGE_PICTURES)

    def text(self, name: str = "") -> Text:
        return self._offered(self.texts, name, LARGE_TEXT)

    def _offered[Offered: Medium](self, models: dict[str, Offered], name: str, large: str) -> Offered:
        if name and name not in (*models, large):
            raise ValueError(f"No such model is on offer. Choose one of: {', '.join((*models, large))}.")
        name = name or next(iter(models))
        return models[name] if name in models else self.large[large].medium()

    def medium(self, role: str, request: Inputs) -> Medium:
        return self.picture(request.picture_model) if role == "picture" else self.text(request.text_model)

    def loading(self, request: object) -> Iterator[str]:
        """Loads any large model that a request names, and says how far that has got."""
        for name in (getattr(request, "picture_model", ""), getattr(request, "text_model", "")):
            if name in self.large:
                yield from self.large[name].progress()

    def choice(self, large: bool) -> dict[str, str]:
        """The models and the sentence to open on. Any `extra` model comes before the large ones."""
        picture, text = next(iter(self.pictures)), next(iter(self.texts))
        picture = LARGE_PICTURES if large and picture in SMALL else picture
        text, sentence = (LARGE_TEXT, LARGE_SENTENCE) if large and text in SMALL else (text, SENTENCE)
        return {"picture_model": picture, "text_model": text, "sentence": sentence}

    def described(self, name: str) -> Pictures:
        """A model of pictures. The large one need not be loaded for this: the small one reads the same."""
        return self.pictures["cifar10"] if name == LARGE_PICTURES else self.picture(name)

    @property
    def own_corruptions(self) -> list[str]:
        """The names of the rate matrices that the models on offer were trained under."""
        media = [*self.pictures.values(), *self.texts.values()]
        return list(dict.fromkeys(name for medium in media for name in medium.model.config.rates))
