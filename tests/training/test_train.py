import dataclasses
import sys

import numpy as np
import pytest
import torch

import d3pm
from d3pm.codecs import CharacterCodec
from tests.library.test_docs import blocks
from train import cli, data, evaluation, loop
from train.muon import orthogonal
from train.noise import FAMILY, Noises, clean_regions
from train.recipes import RECIPES

SMALL = {
    "fashion-mnist": {"network": {"widths": [8, 16], "attention": 1}, "positions": 8 * 36, "groups": 2, "lr": 0.05},
    "lm1b-char": {"network": {"width": 32, "depth": 2, "hidden": 32}, "positions": 256, "groups": 2, "lr": 0.05},
}


@pytest.fixture
def pictures(tmp_path):
    labels = np.arange(48) % 2
    x = (np.ones((48, 6, 6)) * np.array([0, 255])[labels, None, None]).astype(np.uint8)
    np.savez(
        tmp_path / "data.npz", x_train=x, y_train=labels, x_test=x[:4], y_test=labels[:4], classes=["dark", "light"]
    )
    return tmp_path / "data.npz"


@pytest.fixture
def text(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.txt").write_text("The cat sat.\nA dog ran off!\n" * 20)
    return tmp_path


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["train", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        torch.set_flush_denormal(False)
        return stop.value.code, capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "source", "changes"),
    [
        ("fashion-mnist", "pictures", {"shares": {"uniform": 1, "absorbing": 1}}),
        ("lm1b-char", "text", {}),
        ("lm1b-char", "text", {"loss": "hybrid", "ce_weight": 0.01, "shares": {"absorbing": 1}}),
    ],
)
def test_training_lowers_the_bound(name, source, changes, request, tmp_path):
    recipe = dataclasses.replace(RECIPES[name], **SMALL[name] | changes)
    examples = data.read(request.getfixturevalue(source), "train")
    loop.seed_everything(0)
    model = loop.new_model(recipe, examples)
    before = model.bits_per_dim(examples.x[:16]).total
    loop.fit(model, recipe, examples, tmp_path / "out", steps=100)
    assert d3pm.load(tmp_path / "out").bits_per_dim(examples.x[:16]).total < 0.6 * before


def test_the_commands_in_the_docs_train_measure_and_export(command, text, monkeypatch):
    monkeypatch.chdir(text)
    (script,) = blocks("docs/training.md", "sh")
    lines = [
        line.split()[3:] for line in script.replace("--minutes 60", "--steps 1").replace("data/text", ".").splitlines()
    ]
    codes, printed = zip(*(command(*words) for words in lines), strict=True)
    assert codes == (0, 0, 0, 0)
    first, second, half = (d3pm.load(f"runs/{name}") for name in ("first", "second", "half"))
    assert [run["recipe"]["lr"] for run in second.config.training["runs"]] == [RECIPES["lm1b-char"].lr, 0.005]
    assert 0 < (second.network.stem.weight - first.network.stem.weight).abs().max() < 0.001
    assert torch.equal(half.network.stem.weight, second.network.stem.weight.half().float())
    x = data.read(text, "valid").x
    assert printed[2].splitlines() == [
        f"{name:16}{second.bits_per_dim(x, name, draws=4)}" for name in second.corruptions
    ]
    assert "is not empty" in command(*lines[0])[0]


def test_a_bundled_model_can_be_tuned_on_other_classes(command, tmp_path, fashion):
    classes = [*"abcdefghijkl", "bag"]
    np.savez(tmp_path / "x.npz", x_train=np.zeros((2, 28, 28), np.uint8), y_train=[11, 12], classes=classes)
    options = ("--data", tmp_path / "x.npz", "--out", tmp_path / "out", "--init", "fashion-mnist", "--steps", 1)
    assert command("fit", "fashion-mnist", *options)[0] == 0
    tuned, xt = d3pm.load(tmp_path / "out", "cpu"), torch.full((1, 28, 28, 1), 128)
    assert list(tuned.classes) == classes
    before, after = (model.predict(xt, 1000, labels="bag").softmax(-1) for model in (fashion, tuned))
    assert (before - after).abs().max() < 0.1


def test_data_that_does_not_fit_is_explained(command, pictures, text):
    assert "but the model reads" in command("evaluate", "fashion-mnist", "--data", pictures)[0]
    assert "corruption must be one of" in command("evaluate", "lm1b-char", "--data", text, "--corruption", "band")[0]
    assert "is for pictures" in command("fit", "fashion-mnist", "--data", text, "--out", text / "out")[0]
    (text / "test.txt").write_bytes("café".encode("latin-1"))
    assert "test.txt is not UTF-8" in command("evaluate", "lm1b-char", "--data", text)[0]


def test_a_non_finite_gradient_never_reaches_the_checkpoint(text, tmp_path):
    recipe, examples = dataclasses.replace(RECIPES["lm1b-char"], **SMALL["lm1b-char"]), data.read(text, "train")
    model = loop.new_model(recipe, examples)
    model.network.head.bias.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(FloatingPointError):
        loop.fit(model, recipe, examples, tmp_path / "out", steps=3)
    assert not (tmp_path / "out").exists()


def test_long_lines_are_cut_between_words_and_nothing_is_lost(tmp_path):
    (tmp_path / "train.txt").write_bytes("\ufeffOne two, three four\r\n\r\n42\r\nfive\r\n".encode())
    codec = CharacterCodec(10)
    assert [codec.decode(row) for row in data.read(tmp_path, "train", codec).x] == ["one two", "three four", "five"]


def test_validation_pictures_are_kept_out_of_training(pictures):
    assert [len(data.read(pictures, split).x) for split in ("train", "valid", "test")] == [44, 4, 4]


def test_the_family_never_holds_the_shapes_that_test_generalisation(fashion):
    """Its members are resampling to one level and the flat law, with or without Gaussian noise."""
    loop.seed_everything(0)
    noises, held_out = Noises(fashion, RECIPES["fashion-mnist"]), evaluation.corruption(fashion, "salt-and-pepper")
    priors = [noise.corruption.prior for _ in range(30) if (noise := noises.draw(FAMILY, 2)).corruption.num_steps > 1]
    assert len({tuple(prior.tolist()) for prior in priors}) > 5
    assert all((prior > prior.min()).sum() <= 1 < (held_out.prior > 0).sum() for prior in priors)


def test_clean_regions_include_prefixes_and_holes():
    masks = {tuple(row) for row in clean_regions(torch.zeros(500, 4), 1).int().tolist()}
    assert {(1, 1, 0, 0), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 1, 0)} <= masks
    assert not clean_regions(torch.zeros(50, 4, 4, 3), 0).any()


def test_muon_updates_are_nearly_orthogonal():
    assert (torch.linalg.svdvals(orthogonal(torch.randn(3, 40, 16))) - 1).abs().max() < 0.35
