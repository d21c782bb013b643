"""The command's verbs, and the options that they share."""

import sys
from typing import Annotated

from typer import Argument, Option

DATA = "A folder, a text, table, FASTA, .npz or .npy file, or one of mnist, fashion-mnist, cifar10, text8 and lm1b."

Data = Annotated[str, Option(help=DATA)]
Column = Annotated[
    str | None,
    Option(help="The table's column, or the array, with the data; or PROMPT,ANSWER. Default: text, x or the only one."),
]
LabelColumn = Annotated[str | None, Option(help="The column or array that holds each row's class.")]
RecipeName = Annotated[str, Argument(help="Such as quick, quick-text, arrays, cifar10 or lm1b. `recipes` lists all.")]
Base = Annotated[
    str | None,
    Option(help="For lm1b-large or cifar10-large: another masked LM or UNet2DModel, as a Hub id or a folder."),
]
Init = Annotated[str | None, Option(help="Start from this bundled name, folder or Hub id.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change the recipe, as in network.attention=2. May be repeated."),
]
Source = Annotated[str, Argument(help="A bundled name, a folder or a Hub id.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random choice.")]
Public = Annotated[bool, Option("--public", help="Let anyone see it. Needed for a repository that is public already.")]
Temperature = Annotated[float, Option(min=0, help="Below 1, samples are cleaner and less varied.")]
TopP = Annotated[float, Option(min=1e-6, max=1, help="Below 1, the unlikeliest states are never drawn.")]
Spread = Annotated[float, Option(min=0, max=1, help="Below 1, a picture's levels are drawn nearer to their mean.")]


def show(text: str) -> None:
    """Print what came from the data, even where the console lacks some of its characters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
