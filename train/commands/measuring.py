"""evaluate."""

import sys
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from . import Column, Data, Device, LabelColumn, Seed, Source, Spread, Temperature, TopP

TIMED = 4  # samples in the batch that is timed
JUDGED = 1000


def evaluate(
    model: Source,
    data: Data,
    split: Annotated[
        Literal["train", "valid", "test", "all"],
        Option(help="Tune on valid; publish test. all suits data that were kept apart."),
    ] = "test",
    column: Column = None,
    label_column: LabelColumn = None,
    corruption: Annotated[list[str] | None, Option(help="May be repeated. Default: the model's own.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Score so many examples, spread evenly through the split.")] = None,
    draws: Annotated[int, Option(min=1, help="Steps of the chain at which each example is scored.")] = 4,
    steps: Annotated[
        list[int] | None, Option(min=1, help="Score a sampler of so many steps. May be repeated. Default: all T.")
    ] = None,
    grid: Annotated[
        str | None, Option(help="The spacing of those steps: linear, quadratic, cosine, ends or geometric.")
    ] = None,
    features: Annotated[
        str | None,
        Option(help="Judge samples with this network: inception, or a Hub id such as facebook/dinov2-small."),
    ] = None,
    judge: Annotated[
        str | None, Option(help="Judge text by this causal language model's perplexity, such as openai-community/gpt2.")
    ] = None,
    samples: Annotated[
        int | None, Option(min=4, help="Judge so many, beside real examples. Default: 1000 with --features or --judge.")
    ] = None,
    guidance: Annotated[float | None, Option(help="Draw those for each class in turn, with this guidance.")] = None,
    temperature: Temperature = 1.0,
    top_p: TopP = 1.0,
    spread: Spread = 1.0,
    references: Annotated[int, Option(min=2, help="Training pictures that both are compared with, at most.")] = 50_000,
    record: Annotated[
        bool, Option("--record", help="Keep the bounds in the checkpoint, for its card and the page.")
    ] = False,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Print the unconditional bound with its three terms and a standard error, and the time that sampling takes."""
    import d3pm
    from d3pm import checkpoint

    from .. import data as datasets
    from .. import evaluation
    from ..data import former
    from ..judging import Comparison
    from ..samples import timed

    loaded, folder = d3pm.load(model, device), Path(model).expanduser()
    judged = samples or (JUDGED if features or judge else 0)
    if record and not (folder / checkpoint.WEIGHTS).exists():
        raise ValueError("--record needs the path of a checkpoint's folder. `export` makes one.")
    held_out = split in ("valid", "test")
    if record and not held_out:
        raise ValueError(f"--record keeps held-out figures only, and --split {split} takes in training data.")
    if record and grid:
        raise ValueError("--record keeps figures for the default grid only.")
    if samples and not (held_out or features or judge):
        raise ValueError("--samples are set beside examples that the training split lacks. Use --split valid or test.")
    if guidance is not None and not judged:
        raise ValueError("--guidance is for samples that are judged. Add --samples or --features.")
    chains = {name: evaluation.corruption(loaded, name) for name in corruption or loaded.corruptions}
    reading = evaluation.reading(loaded, column, label_column, only=None if judged else split)
    dataset = datasets.load(data, loaded.codec, reading)
    examples = dataset.require(split)
    notes, recorded_as = list(dataset.notes), str(split)
    doubt = former.DOUBT if former.may_have_seen(loaded.runs, dataset, split) else ""
    if split not in dataset.origins and not dataset.standard and evaluation.inside_training_data(loaded, data):
        doubt = "These figures may not be held out: the model trained on the folder around these data. Give that folder"
    if held_out and doubt:
        if record:
            raise ValueError(f"--record keeps held-out figures only. {doubt}.")
        notes.append(doubt)
    elif held_out and evaluation.trained_on_held_out(loaded, dataset.name):
        notes.append("These figures are not held out: the model was trained on the same rows")
        recorded_as = split + evaluation.TRAINED_ON
    x = examples.take(examples.spread(limit or len(examples)))
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    print(f"{len(x):,} examples of the {split} split, on {loaded.device.type}", file=sys.stderr)

    sampler: dict[str, Any] = {"grid": grid, "temperature": temperature, "top_p": top_p, "spread": spread}
    comparison = None
    if judged:
        comparison = Comparison(loaded, dataset.require("train"), examples, judged, guidance, seed)
        sampler |= comparison.sampling_options
        if features:
            print(f"{'real':16}{split} split, {comparison.use_features(features, references)}")
        if judge:
            print(f"{'real':16}{split} split, {comparison.use_language_model(judge)}")
    sampler |= evaluation.prompts_of(loaded, examples, judged or TIMED)
    counts: list[int | None] = [*steps] if steps else [None]
    for count, (name, p) in product(counts, chains.items()):
        figure, line = evaluation.measure(
            loaded, x, name, dataset.name, recorded_as, draws=draws, steps=count, grid=grid, seed=seed
        )
        print(line, flush=True)
        if record:
            evaluation.record(loaded, folder, figure)
        drawn, taken, line = timed(loaded, judged or TIMED, p, seed, count, **sampler)
        if comparison:
            line += comparison.add(f"{name} {taken}", drawn)
        print(f"{'':16}{line}", flush=True)
    if comparison and held_out:
        for name, line in comparison.reports():
            print(f"{name:15} {line}")
