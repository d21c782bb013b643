"""The `python -m train` command."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer
from typer import Argument, Option

import d3pm
from d3pm.schedules import SPACINGS

from . import data as datasets
from . import loop
from .evaluation import bounds
from .recipes import RECIPES

cli = typer.Typer(help="Train and measure D3PM checkpoints.", add_completion=False, no_args_is_help=True)

Data = Annotated[
    Path, Option(exists=True, help="An .npz of pictures, or a folder with train.txt, valid.txt and test.txt.")
]
Out = Annotated[Path, Option(help="A new or empty folder for the checkpoint.")]
Source = Annotated[str, Argument(help="A bundled name, a folder or a Hub id.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Seed = Annotated[int, Option(min=0, help="Seed of every random choice.")]


@cli.command()
def fit(
    recipe: Annotated[str, Argument(help=f"One of: {', '.join(RECIPES)}.")],
    data: Data,
    out: Out,
    minutes: Annotated[float | None, Option(min=0.001, help="Budget in minutes. Default: 60, without --steps.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Budget in steps.")] = None,
    init: Annotated[str | None, Option(help="Start from this bundled name, folder or Hub id.")] = None,
    lr: Annotated[float | None, Option(min=1e-9, help="Peak learning rate. Default: the recipe's.")] = None,
    compiled: Annotated[bool, Option("--compile", help="Use torch.compile, which needs a compiler.")] = False,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Train a model. It is saved every five minutes, at the end, and on Ctrl-C."""
    if recipe not in RECIPES:
        raise ValueError(f"recipe must be one of {', '.join(RECIPES)}, got {recipe!r}")
    _vacant(out)
    torch.set_flush_denormal(True)
    loop.seed_everything(seed)
    model = None if init is None else d3pm.load(init, "cpu")
    examples = datasets.read(data, "train", model.codec if model else None)
    chosen = replace(RECIPES[recipe], lr=lr or RECIPES[recipe].lr)
    if chosen.medium != ("pictures" if examples.codec.ordered else "text"):
        raise ValueError(f"The {recipe} recipe is for {chosen.medium}, which {data} does not hold.")
    loop.fit(
        (loop.adapted(model, examples) if model else loop.new_model(chosen, examples)).to(device),
        chosen,
        examples,
        out,
        minutes=minutes or (math.inf if steps else 60),
        steps=steps or math.inf,
        compiled=compiled,
    )


@cli.command()
def evaluate(
    model: Source,
    data: Data,
    split: Annotated[datasets.Split, Option(help="Tune on valid; publish test.")] = "test",
    corruption: Annotated[list[str] | None, Option(help="May be repeated. Default: the model's own three.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Score only the first so many examples.")] = None,
    draws: Annotated[int, Option(min=1, help="Steps of the chain at which each example is scored.")] = 4,
    steps: Annotated[int | None, Option(min=1, help="Score a sampler of so many steps. Default: all T.")] = None,
    grid: Annotated[str | None, Option(help=f"The spacing of those steps: {', '.join(SPACINGS)}.")] = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Print the unconditional bound in bits a position, with its three terms and a standard error."""
    loaded = d3pm.load(model, device)
    x = datasets.read(data, split, loaded.codec).x[:limit]
    names = corruption or loaded.corruptions
    for name, bound in bounds(loaded, x, names, draws=draws, steps=steps, grid=grid, seed=seed):
        print(f"{name:16}{bound}", flush=True)


@cli.command()
def export(model: Source, out: Out) -> None:
    """Copy a checkpoint in half precision, as the bundled ones are kept."""
    d3pm.load(model, "cpu").save(_vacant(out), half=True)


def _vacant(out: Path) -> Path:
    if out.exists() and any(out.iterdir()):
        raise ValueError(f"{out} is not empty. Choose a new folder; to train its model further, give it as --init.")
    out.mkdir(parents=True, exist_ok=True)
    return out


def main() -> None:
    try:
        cli()
    except (ValueError, OSError, FloatingPointError) as error:
        sys.exit(f"Error: {error}")
