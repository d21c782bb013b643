"""A run's folder: its settings, and taking it from wherever it stands to its end."""

import json
import os
import sys
import textwrap
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from accelerate import Accelerator
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

import d3pm
from d3pm import checkpoint
from d3pm.model import pick_device

from . import data as datasets
from . import loop, models
from . import state as states
from .monitor import Monitor
from .recipe import Recipe

FILE, LOCK = "run.json", ".lock"


class Run(BaseModel):
    """The contents of run.json. It holds local paths, and is never published."""

    recipe: Recipe
    data: str
    init: str | None = None
    seed: int = 0
    every: float = 5  # minutes between saves
    credit: str = ""
    command: str = ""  # for the model card
    push: str | None = None
    public: bool = False
    format_version: Literal[1] = 1


def read(folder: Path) -> Run:
    if not (folder / FILE).is_file():
        raise FileNotFoundError(f"{folder} holds no run. To start from a checkpoint, use `fit --init`.")
    try:
        return Run(**json.loads((folder / FILE).read_bytes()))
    except (ValueError, TypeError) as error:
        reason = checkpoint.explained(error) if isinstance(error, ValidationError) else error
        raise ValueError(f"{folder / FILE} is damaged, or of a newer release: {reason}") from None


def vacant(out: Path) -> Path:
    if out.exists() and any(not path.name.endswith((checkpoint.PARTIAL, LOCK)) for path in out.iterdir()):
        raise FileExistsError(
            f"{out} is not empty. Choose a new folder; or `resume` its run, or give its model to `fit` as --init."
        )
    return out


def is_main() -> bool:
    return os.environ.get("RANK", "0") == "0"


def carry_out(run: Run, folder: Path, device: str, compiled: bool, *, new: bool) -> d3pm.Model:
    """A `new` run touches its folder only once its data have been read."""
    chosen = pick_device(device)
    accelerator = Accelerator(cpu=chosen.type == "cpu", device_placement=False, mixed_precision="no")
    started = not new and (folder / states.FILE).exists()
    if started and states.progress(folder).finished:
        raise FileExistsError(
            f"The run in {folder} is finished. To train its model further, give it to `fit` as --init."
        )
    state, data = _start(
        run, folder if started else None, accelerator.device if accelerator.num_processes > 1 else chosen
    )
    earlier = state.model.runs[:-1] if started else state.model.runs

    def save() -> None:
        progress, model = state.progress, state.average
        record = {
            "command": run.command,
            "recipe": run.recipe.model_dump(mode="json"),
            "steps": progress.step,
            "examples": progress.examples,
            "minutes": round(progress.seconds / 60, 1),
            "device": model.device.type,
            "processes": accelerator.num_processes,
        }
        model.config = replace(model.config, training={"runs": [*earlier, record]}, figures=())
        if not progress.finished:  # validation takes a while, and the work must not wait for it to be safe
            state.save(folder)
        model.config = replace(model.config, figures=monitor.validate())
        (state if progress.finished else model).save(folder)

    with ExitStack() as stack:
        if accelerator.is_main_process:
            valid = datasets.read(run.data, "valid", data.codec, optional=True)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCK, timeout=0))
            except Timeout:
                raise FileExistsError(f"Another process is training in {folder}.") from None
            if new:
                checkpoint.put(vacant(folder) / FILE, run.model_dump_json(indent=2).encode())
            monitor = Monitor(folder, state, valid, Path(run.data).name, run.recipe.positions)
            stack.callback(monitor.close)
            size = sum(weight.numel() for weight in state.model.network.parameters())
            classes = textwrap.shorten(", ".join(data.classes) or "none", 60)
            counts = f"{len(data):,} examples to train on and {len(valid):,} to validate"
            print(f"{size:,} parameters; {counts}; classes: {classes}", file=sys.stderr)
        torch.set_flush_denormal(True)
        stack.callback(torch.set_flush_denormal, False)
        options = {"every": 60 * run.every, "seed": run.seed, "compiled": compiled}
        loop.fit(state, run.recipe, data, accelerator, log=lambda values: monitor.log(values), save=save, **options)  # type: ignore[arg-type]
    accelerator.end_training()
    return state.average


def _start(run: Run, saved: Path | None, device: torch.device) -> tuple[states.State, datasets.Data]:
    source = saved or run.init
    model = None if source is None else d3pm.load(source, "cpu")
    if model and datasets.medium(model.codec) != run.recipe.medium:
        raise ValueError(f"The recipe is for {run.recipe.medium}, and {source} for {datasets.medium(model.codec)}.")
    data = datasets.read(run.data, "train", model.codec if model else run.recipe)
    data = replace(data, credit=run.credit or data.credit)
    loop.seed_everything(run.seed)
    if not (model and saved):
        model = models.adapted(model, run.recipe, data) if model else models.new(run.recipe, data)
    state, checksum = states.State(model.to(device), run.recipe), data.checksum()
    if saved:
        state.restore(saved)
        if state.progress.checksum != checksum:
            raise ValueError(f"{run.data} has changed since the run began. To train on it, use `fit --init {saved}`.")
    state.progress.checksum = checksum
    return state, data
