"""The sample command gives what the library does."""

from pathlib import Path

import numpy as np
import pytest
import torch

import d3pm
from tests.training.conftest import tiny

CODE = """
def last(belief):
    return belief[..., 0].cumsum(-1)
def mode(belief, step):
    return belief.argmax(-1)
def ones(x0):
    return (x0 == 1).sum(1)
"""


@pytest.mark.parametrize(
    "options",
    [
        {"order": "margin", "reveal": 2},
        {"order": "left-to-right", "remask": 0.2},
        {"order": "entropy", "block": 3},
        {"threshold": 0.3},
        {"order": "mine.py:last"},
        {"sampler": "mine.py:mode"},
        {"reward": "mine.py:ones", "candidates": 3},
    ],
)
def test_every_sampler(command, tiny_text, options):
    tiny_text.save("model")
    Path("mine.py").write_text(CODE)
    exec(CODE, functions := {})
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    command("sample", "model", "--count", 4, "--steps", 5, "--out", "x.npy", "--device", "cpu", *words)
    options = {name: functions.get(str(value).removeprefix("mine.py:"), value) for name, value in options.items()}
    assert np.load("x.npy").tolist() == tiny_text.sample(4, steps=5, seed=0, **options).tolist()
    assert np.load("x.npy").tolist() != tiny_text.sample(4, steps=5, seed=0).tolist()
    command("sample", "model", "--sampler", "mine.py:none", fails="mine.py:none could not be loaded")


def test_spread_is_for_pictures(command, tiny_image, tiny_text):
    tiny_image.save("pictures")
    tiny_text.save("text")
    command("sample", "pictures", "--count", 2, "--steps", 3, "--spread", 0.5, "--out", "x.npy", "--device", "cpu")
    narrowed, plain = (tiny_image.sample(2, steps=3, spread=spread, seed=0).tolist() for spread in (0.5, 1))
    assert np.load("x.npy").tolist() == narrowed != plain
    command("sample", "text", "--spread", 0.5, fails="spread is for ordered states")


@pytest.mark.parametrize("tokens", ["letters", "characters", "pieces"])
def test_samples_hold_only_the_symbols_of_the_training_data(command, tokens):
    rows = np.random.default_rng(0).choice(list("acgt"), (200, 14))
    Path("dna.txt").write_text("\n".join(map("".join, rows)))
    settings = tiny("quick-text", f"tokens={tokens}", "states=300")
    command("fit", "quick-text", "--data", "dna.txt", "--out", "run", "--steps", 1, *settings)
    model = d3pm.load("run", "cpu")
    for p in (*model.corruptions, d3pm.Band(model.num_states, band=2, steps=20)):
        assert set("".join(map(model.decode, model.sample(20, p, steps=3, seed=0)))) == set("acgt")
    other = torch.arange(model.num_states) == int(model.data["held"].int().argmin())
    assert other[model.sample(2, lengths=model.shape[0], steps=1, allowed=other)].all()
