"""fit, resume and recipes."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..progress import waiting
from . import DATA, Base, Column, Data, Device, Init, LabelColumn, Public, RecipeName, Seed, Settings, show

if TYPE_CHECKING:
    from ..runs import Run

Compiled = Annotated[bool, Option("--compile", help="Use torch.compile, which needs a compiler.")]


def fit(
    recipe: RecipeName,
    data: Data,
    out: Annotated[Path, Option(help="A new or empty folder for the run and its checkpoint.")],
    minutes: Annotated[float | None, Option(min=0.001, help="Budget in minutes. Default: the recipe's.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Budget in steps.")] = None,
    column: Column = None,
    label_column: LabelColumn = None,
    corruption: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]FILE",
            help="Train under your own rate matrix or substitution table too, such as BLOSUM62. May be repeated.",
        ),
    ] = None,
    base: Base = None,
    init: Init = None,
    lr: Annotated[float | None, Option(min=1e-9, help="Peak learning rate. Default: the recipe's.")] = None,
    settings: Settings = None,
    every: Annotated[float, Option(min=0, help="Minutes between saves, each with validation and samples.")] = 5,
    credit: Annotated[str, Option(help="Who made the data, for the model card.")] = "",
    push: Annotated[str | None, Option(metavar="USER/REPO", help="Publish the finished model on the Hub.")] = None,
    public: Public = False,
    compiled: Compiled = False,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Train a model. It is saved as it goes, and on Ctrl-C. Follow it with: tensorboard --logdir OUT"""
    with waiting("Starting"):
        from .. import rates, runs
    from ..data import resolved
    from ..recipes import configured

    changed = configured(recipe, settings or [], init=init, base=base)
    if lr:
        changed = changed.changed(lr=lr)
    if steps or minutes:
        changed = changed.changed(steps=steps, minutes=minutes)
    if changed.base and Path(changed.base).expanduser().is_dir():
        changed = changed.changed(base=str(Path(changed.base).expanduser().resolve()))
    source, out = resolved(data), out.expanduser()
    local = init is not None and Path(init, "config.json").expanduser().exists()
    init = str(Path(init).expanduser().resolve()) if init and local else init
    # The card is public, so it gets the last part of each path only.
    shown = {
        "data": Path(source).name,
        "out": out.resolve().name,
        "column": column,
        "label-column": label_column,
        "base": base and (Path(base).name if Path(base).expanduser().is_dir() else base),
        "init": Path(init).name if init and local else init,
        "minutes": minutes and f"{minutes:g}",
        "steps": steps,
        "lr": lr,
        "seed": seed,
    }
    words = [word for name, value in shown.items() if value for word in (f"--{name}", str(value))]
    own = rates.named(corruption or [])
    words += [word for name, file in own.items() for word in ("--corruption", f"{name}={Path(file).name}")]
    words += [word for setting in settings or [] for word in ("--set", setting)]
    if compiled:
        words.append("--compile")
    command = shlex.join(["python", "-m", "train", "fit", recipe, *words])
    if runs.is_main():
        runs.vacant(out)
    run = runs.Run(
        recipe=changed,
        data=source,
        column=column,
        label_column=label_column,
        corruptions=own,
        init=init,
        seed=seed,
        every=every,
        credit=credit,
        command=command,
        push=push,
        public=public,
    )
    _carry_out(run, out, device, compiled, new=True)


def resume(
    folder: Annotated[Path, Argument(help="The --out of a run that was stopped.")],
    data: Annotated[str | None, Option(help=f"Where the data are now, if they have moved. {DATA}")] = None,
    column: Annotated[str | None, Option(help="The table's column with the text, if the run named none.")] = None,
    compiled: Compiled = False,
    device: Device = "auto",
) -> None:
    """Continue a run from its last save, with what is left of its budget."""
    with waiting("Starting"):
        from .. import runs

    run = runs.read(folder.expanduser())
    run = run.model_copy(update={"data": data or run.data, "column": run.column or column})
    _carry_out(run, folder.expanduser(), device, compiled, new=False)


def _carry_out(run: "Run", folder: Path, device: str, compiled: bool, new: bool) -> None:
    from .. import runs
    from .publishing import push

    if run.push and runs.is_main():
        from d3pm import hub

        hub.create(run.push, not run.public)  # a bad token shows now, and not after the training
    try:
        figures, held_out = runs.carry_out(run, folder, device, compiled, show, new=new)
    except KeyboardInterrupt:
        if runs.is_main() and (folder / runs.FILE).exists():
            program = "d3pm-train" if Path(sys.argv[0]).stem == "d3pm-train" else "python -m train"
            print(f"\nStopped. To go on: {program} resume {shlex.quote(str(folder))}", file=sys.stderr)
        sys.exit(130)
    if runs.is_main():
        examples = "held-out examples" if held_out else "examples that it may have trained on"
        for f in figures:
            print(f"{f.corruption:16}{f.bits:.3f} ± {f.stderr:.3f} bits on {f.examples} {examples}")
        print(f"Saved in {folder}")
        if run.push:
            push(str(folder.resolve()), run.push, run.public)


def recipes(name: Annotated[str | None, Argument(help="Show this recipe's settings.")] = None) -> None:
    """List the recipes, or one recipe's settings, which `fit --set` changes."""
    from ..recipe import Recipe
    from ..recipes import RECIPES, named

    if name is None:
        for each, recipe in RECIPES.items():
            budget = f"{recipe.steps:,} steps" if recipe.steps else f"{recipe.minutes:g} minutes"
            print(f"{each:26}{recipe.medium:10}{budget:17}{', '.join(recipe.shares)}")
        return
    for key, value in named(name).model_dump().items():
        print(f"{key}={json.dumps(value, separators=(',', ':'))}\n    {Recipe.model_fields[key].description}")
