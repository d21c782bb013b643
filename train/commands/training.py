"""fit, resume and recipes."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import DATA, Data, Device, Public, Seed

if TYPE_CHECKING:
    from ..runs import Run

Compiled = Annotated[bool, Option("--compile", help="Use torch.compile, which needs a compiler.")]


def fit(
    recipe: Annotated[str, Argument(help="Such as quick, quick-text, arrays, cifar10 or lm1b. `recipes` lists all.")],
    data: Data,
    out: Annotated[Path, Option(help="A new or empty folder for the run and its checkpoint.")],
    minutes: Annotated[float | None, Option(min=0.001, help="Budget in minutes. Default: the recipe's.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Budget in steps.")] = None,
    init: Annotated[str | None, Option(help="Start from this bundled name, folder or Hub id.")] = None,
    lr: Annotated[float | None, Option(min=1e-9, help="Peak learning rate. Default: the recipe's.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Change the recipe, as in network.attention=2. May be repeated."),
    ] = None,
    every: Annotated[float, Option(min=0, help="Minutes between saves, each with validation and samples.")] = 5,
    credit: Annotated[str, Option(help="Who made the data, for the model card.")] = "",
    push: Annotated[str | None, Option(metavar="USER/REPO", help="Publish the finished model on the Hub.")] = None,
    public: Public = False,
    compiled: Compiled = False,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Train a model. It is saved as it goes, and on Ctrl-C. Follow it with: tensorboard --logdir OUT"""
    from .. import runs
    from ..data import resolved
    from ..recipes import named

    chosen = named(recipe)
    changed = chosen.overridden(settings or []).changed(**{"lr": lr} if lr else {})
    if steps or minutes:
        changed = changed.changed(steps=steps, minutes=minutes)
    elif changed.steps != chosen.steps and changed.minutes == chosen.minutes:
        changed = changed.changed(minutes=None)
    fixed = ("architecture", "network", "shape", "tokens", "states", "length", "ordered")
    if init and (clash := [name for name in fixed if getattr(changed, name) != getattr(chosen, name)]):
        raise ValueError(f"With --init, the checkpoint fixes {clash[0]}, which --set cannot change.")
    source, out = resolved(data), out.expanduser()
    local = init is not None and Path(init, "config.json").expanduser().exists()
    init = str(Path(init).expanduser().resolve()) if init and local else init
    # The card is public, so it gets the last part of each path only.
    shown = {"data": Path(source).name, "out": out.resolve().name, "init": Path(init).name if init and local else init}
    shown |= {"minutes": minutes and f"{minutes:g}", "steps": steps, "lr": lr, "seed": seed}  # type: ignore[dict-item]
    words = [word for name, value in shown.items() if value for word in (f"--{name}", str(value))]
    words += [word for setting in settings or [] for word in ("--set", setting)] + ["--compile"] * compiled
    command = shlex.join(["python", "-m", "train", "fit", recipe, *words])
    if runs.is_main():
        runs.vacant(out)
    run = runs.Run(
        recipe=changed,
        data=source,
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
    compiled: Compiled = False,
    device: Device = "auto",
) -> None:
    """Continue a run from its last save, with what is left of its budget."""
    from .. import runs

    run = runs.read(folder.expanduser())
    _carry_out(run.model_copy(update={"data": data or run.data}), folder.expanduser(), device, compiled, new=False)


def _carry_out(run: "Run", folder: Path, device: str, compiled: bool, new: bool) -> None:
    from .. import runs
    from .publishing import push

    if run.push and runs.is_main():
        from d3pm import hub

        hub.create(run.push, not run.public)  # a bad token shows now, and not after the training
    try:
        model = runs.carry_out(run, folder, device, compiled, new=new)
    except KeyboardInterrupt:
        if runs.is_main() and (folder / runs.FILE).exists():
            program = "d3pm-train" if Path(sys.argv[0]).stem == "d3pm-train" else "python -m train"
            print(f"\nStopped. To go on: {program} resume {shlex.quote(str(folder))}", file=sys.stderr)
        sys.exit(130)
    if runs.is_main():
        for f in model.config.figures:
            print(f"{f.corruption:16}{f.bits:.3f} ± {f.stderr:.3f} bits on {f.examples} held-out examples")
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
