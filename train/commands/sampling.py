"""sample."""

import pkgutil
import runpy
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from . import Device, Seed, Source, Spread, Temperature, TopP

FUNCTION = "FILE.py:NAME"


def sample(
    model: Source,
    out: Annotated[
        Path | None,
        Option(help="A new .png, .gif, .txt, .fasta or .npy file. Default: print text, or write samples.png."),
    ] = None,
    count: Annotated[int, Option(min=1, help="How many samples.")] = 16,
    prompt: Annotated[str | None, Option(help="Text to go on from, or to answer if the model learnt pairs.")] = None,
    corruption: Annotated[str | None, Option(help="Default: absorbing, if the model has it.")] = None,
    steps: Annotated[int, Option(min=1, help="Steps of the sampler.")] = 50,
    label: Annotated[str | None, Option(help="A class, by name.")] = None,
    guidance: Annotated[float, Option(help="Above 1, samples keep closer to their class.")] = 1.0,
    temperature: Temperature = 1.0,
    top_p: TopP = 1.0,
    spread: Spread = 1.0,
    order: Annotated[
        str, Option(help=f"Which masks go first: random, confidence, margin, entropy, left-to-right or {FUNCTION}.")
    ] = "random",
    reveal: Annotated[int | None, Option(min=1, help="Settle so many masks a step, in as many as it takes.")] = None,
    threshold: Annotated[float | None, Option(min=0, max=1, help="Or settle all that are at least this sure.")] = None,
    block: Annotated[int | None, Option(min=1, help="Finish blocks of so many positions from left to right.")] = None,
    remask: Annotated[float, Option(min=0, max=1, help="ReMDM: the chance that a step masks a position again.")] = 0.0,
    sampler: Annotated[str | None, Option(metavar=FUNCTION, help="Your own step: (belief, step) -> states.")] = None,
    reward: Annotated[str | None, Option(metavar=FUNCTION, help="Your score of each row, to steer towards.")] = None,
    candidates: Annotated[int, Option(min=1, help="Draws that the reward weighs at each step.")] = 8,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Draw samples: a grid, an animation of the reverse process, lines of text, or their states."""
    import d3pm
    from d3pm.checkpoint import put

    from .. import evaluation, samples

    loaded = d3pm.load(model, device)
    if loaded.config.answer_length and prompt is None:
        raise ValueError("This model answers prompts. Give it one with --prompt.")
    usual = loaded.codec.endings[0]
    printed = out is None and usual == ".txt"
    out = (out or Path(f"samples{usual}")).expanduser()
    if out.exists() and not (printed or overwrite):
        raise FileExistsError(f"{out} exists. Choose another --out, or add --overwrite.")
    p = evaluation.corruption(loaded, corruption) if corruption else loaded.corruption()
    options: dict[str, Any] = {
        "steps": steps,
        "labels": label,
        "guidance": guidance,
        "temperature": temperature,
        "top_p": top_p,
        "spread": spread,
        "order": _function(order) if ":" in order else order,
        "reveal": reveal,
        "threshold": threshold,
        "block": block,
        "remask": remask,
        "sampler": sampler and _function(sampler),
        "reward": reward and _function(reward),
        "candidates": candidates,
    }
    content = samples.render(loaded, out, count, p, seed, prompt, **options)
    if printed:
        sys.stdout.buffer.write(content)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        put(out, content)
        print(f"Wrote {out}")


def _function(name: str) -> Any:
    """FILE.py:NAME, or MODULE:NAME."""
    file, _, function = name.rpartition(":")
    try:
        if file.endswith(".py"):
            return runpy.run_path(str(Path(file).expanduser()))[function]
        return pkgutil.resolve_name(name)
    except (AttributeError, KeyError, ValueError, FileNotFoundError, ModuleNotFoundError) as error:
        raise ValueError(f"{name} could not be loaded as {FUNCTION}: {error!r}") from None
