"""inspect."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from . import Base, Column, Data, Init, LabelColumn, RecipeName, Settings, show


def inspect(
    recipe: RecipeName,
    data: Data,
    column: Column = None,
    label_column: LabelColumn = None,
    base: Base = None,
    init: Init = None,
    settings: Settings = None,
    as_json: Annotated[bool, Option("--json", help="Print the summary as one JSON object.")] = False,
    out: Annotated[Path | None, Option(help="Write each split to this folder, as the model would get it.")] = None,
) -> None:
    """Show how `fit` would read the data: its splits, classes and sizes, and all that is skipped, cut or changed."""
    from .. import data as datasets
    from .. import models
    from ..data import summary
    from ..recipes import configured

    chosen, source = configured(recipe, settings or [], init=init, base=base), datasets.resolved(data)
    out = out and out.expanduser()
    if out and Path(source).is_absolute() and out.resolve().is_relative_to(source):
        raise ValueError(f"{out} lies in the data, where its files would be read as more. Choose another --out.")
    like = models.reader(chosen, models.loaded(init, chosen) if init else None)
    dataset = datasets.load(source, like, datasets.Reading(column, label_column))
    found = summary.summarise(dataset, dataset.require("train"), chosen)
    if out:
        summary.write(dataset, out)
    show(json.dumps(found, indent=2) if as_json else summary.describe(found))
