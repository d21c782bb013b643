"""Training on a pretrained base, with tiny ones of the real classes."""

import copy
import json
import math
import shutil
import signal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import d3pm
from d3pm.codecs import CharacterCodec
from d3pm.networks import white_noise
from tests import bases
from tests.cases import close
from tests.training.conftest import tiny
from tests.training.test_runs import assert_same, at_step
from train import fluency

TEXT = ["--set=positions=64", "--set=groups=3"]
PICTURES = ['--set=network={"rank":2,"widths":[8,16],"stages":[1,1],"attention":1}', "--set=positions=144"]


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr("train.monitor.SAMPLING_STEPS", 1)


@pytest.mark.parametrize(("family", "rank"), [("bert", 0), ("modernbert", 4)])
def test_a_masked_lm_learns_and_only_what_trained_is_kept(command, text, tmp_path, family, rank):
    base = bases.masked_lm(tmp_path / "base", family)
    words = ["fit", "lm1b-large", "--base", base, "--data", text, *TEXT, f"--set=network.rank={rank}"]
    words.append(f"--set=network.reader={2 * rank}")
    command(*words, "--out", "start", "--steps", 1)
    command(*words, "--out", "run", "--steps", 30, "--lr", 0.02 if rank else 0.1)
    command("export", "run", "--out", "half")
    start, model = d3pm.load("start", "cpu"), d3pm.load("half", "cpu")
    x = model.encode("The cat sat.")[None]
    assert model.decode(x[0]) == ("the cat sat." if family == "bert" else "The cat sat.")
    for name in (*model.corruptions, d3pm.MaskUniform(model.num_states + 1)):
        assert model.bits_per_dim(x, name).total < 0.75 * start.bits_per_dim(x, name).total
        known = x.index_fill(1, torch.tensor([1]), -1)
        assert torch.equal(model.sample(1, name, known=known, steps=3)[known >= 0], x[known >= 0])
    saved = load_file("half/model.safetensors")
    assert any("lora" in name for name in saved) == (rank > 0)
    assert any("embeddings.weight" in name for name in saved) == (rank == 0)
    assert json.loads(Path("half/config.json").read_text())["format_version"] == 2
    assert "adapt a pretrained network, base," in Path("half/README.md").read_text()
    noisy = torch.randint(model.num_states, (2, 9))
    padded = model.predict(noisy, 500, "neighbours", lengths=[4, 9])[0, :4]
    close(padded, model.predict(noisy[:1, :4], 500, "neighbours")[0], 1e-3)
    assert_bfloat16_is_near_and_follows_the_weights(model, noisy, "neighbours")


def assert_bfloat16_is_near_and_follows_the_weights(model, xt, name):
    found = []
    for _ in range(2):
        for model.network.mixed in (False, True):
            found.append(model.predict(xt, 700, name).softmax(-1))
        for weight in model.network.base.parameters():
            weight.detach().add_(0.1 * torch.randn_like(weight) * weight.requires_grad)
    rounding, change, later = ((a - b).abs().sum(-1).mean() for a, b in pairwise(found))
    assert 0 < max(rounding, later) < min(0.05, change / 5)
    before = model.predict(xt, 700, name)
    optimiser = torch.optim.Adam(model.network.weights().values(), 0.05, fused=True)
    model.diffusion_for(name).loss(xt, t=700).backward()
    optimiser.step()
    after, model.network.mixed = model.predict(xt, 700, name), False
    assert (after - model.predict(xt, 700, name)).abs().mean() < (after - before).abs().mean() / 5


def test_a_unet_learns_resumes_exactly_and_takes_new_classes(command, pictures, tmp_path, monkeypatch):
    base = bases.unet(tmp_path / "base")
    words = [
        "fit",
        "cifar10-large",
        "--base",
        base,
        "--data",
        pictures,
        *PICTURES,
        "--set=warm_up=1",
        "--device",
        "cpu",
    ]
    command(*words, "--out", "whole", "--steps", 6)
    at_step(monkeypatch, 3, lambda loss: signal.raise_signal(signal.SIGINT) or loss)
    command(*words, "--out", "cut", "--steps", 6, fails="130")
    early = d3pm.load("cut", "cpu")
    command("resume", "cut", "--device", "cpu")
    assert_same("whole", "cut")
    model, x = d3pm.load("cut", "cpu"), torch.zeros(2, 6, 6, 1).long()
    assert model.bits_per_dim(x, draws=2).total < early.bits_per_dim(x, draws=2).total
    assert (model.corruption("absorbing").grid, early.corruption("gaussian").grid) == ("geometric", "quadratic")
    assert model.sample(2, d3pm.Band(256, band=30, steps=9), labels="dark", guidance=2, steps=2).shape == x.shape
    np.savez("other.npz", x=np.random.default_rng(0).integers(256, size=(9, 6, 6)), y=["new", "light", "old"] * 3)
    command("fit", "cifar10-large", "--init", "cut", "--data", "other.npz", "--out", "more", "--steps", 1, "--lr", 1e-9)
    before, after = (each.network.base.class_embedding.weight for each in (model, d3pm.load("more", "cpu")))
    close(after.detach(), before.detach()[[0, 2, 0, 0]], 1e-6)
    p, small = model.corruption("absorbing"), model.network.small
    holed = x.clone()
    holed[1, :3] = 128
    logits, alone = model.predict(holed, 900, p), small(small.observe(p, holed, 900))
    assert [torch.allclose(*pair, atol=1e-4) for pair in zip(logits, alone, strict=True)] == [True, False]
    close(model.predict(x + 128, 1000, p), small(small.observe(p, x + 128, 1000)), 1e-3)
    close(logits[1:], model.predict(holed[1:], 900, p), 1e-3)
    assert_bfloat16_is_near_and_follows_the_weights(model, torch.randint_like(x, 256), "gaussian")


def test_a_small_model_becomes_the_one_beside_the_base(command, pictures, tmp_path):
    command("fit", "quick", "--data", pictures, "--out", "small", "--steps", 2, *tiny("quick", 'shares={"uniform":1}'))
    words = ["fit", "cifar10-large", "--data", pictures, "--init", "small", "--steps", 1, "--set=positions=72"]
    words += ["--base", bases.unet(tmp_path / "base", "v_prediction"), "--set=small_lr=1e-9", "--set=network.rank=3"]
    command(*words, "--out", "large")
    small, large = (d3pm.load(name, "cpu").network for name in ("small", "large"))
    torch.testing.assert_close(large.small.state_dict(), small.state_dict())
    assert {len(weight) for name, weight in large.weights().items() if "lora_A" in name} == {3}
    command(*words, "--out", "other", "--init", "large", fails="the checkpoint fixes network")
    command(*words, "--out", "other", "--set=network.attention=2", fails="the checkpoint fixes network")


def test_a_base_that_is_wrong_or_has_changed_is_refused(command, text, pictures, tmp_path):
    base, words = bases.masked_lm(tmp_path / "base"), ["fit", "lm1b-large", "--data", text, "--steps", 1, *TEXT]
    command(*words, "--base", base, "--out", "run")
    command("push", "run", "me/never", fails="which nobody else has")
    command(*words, "--base", bases.causal_lm(tmp_path / "gpt"), "--out", "new", fails="cannot be used")
    command("fit", "cifar10-large", "--data", pictures, "--base", base, "--out", "new", fails="not a UNet2DModel")
    command("fit", "quick-text", "--data", text, "--base", base, "--out", "new", fails="use the recipe lm1b-large")
    weights = base / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    command("sample", "run", fails="their checksum differs")
    shutil.move(weights, base / "pytorch_model.bin")
    command("sample", "run", fails="no safetensors weights")
    assert not Path("new").exists()


@pytest.mark.parametrize("sigma", [0.05, 0.3, 2])
def test_gaussian_evidence_is_restated_as_itself(sigma):
    """With a Gaussian r, on levels so far from the ends that they do not matter."""
    levels, x0 = torch.linspace(-1, 1, 256), 0.15 * torch.randn(1, 96, 96, 3)
    y = x0 + sigma * torch.randn_like(x0)
    r, evidence = (-((levels / 0.15) ** 2) / 2).expand(*y.shape, -1), -(((levels - y[..., None]) / sigma) ** 2) / 2
    moments = [white_noise.moments(each.softmax(-1)) for each in (r, r + evidence, evidence)]
    found, level = white_noise.from_smooth(*moments)
    assert float(level) == pytest.approx(sigma, rel=0.05)
    assert (found - y.permute(0, 3, 1, 2)).std() < 0.08 * sigma
    assert not white_noise.is_spiky(evidence.softmax(-1))
    assert white_noise.is_spiky(d3pm.Uniform(256).evidence(torch.zeros(1, 2, 2, 1).long(), 900))


@pytest.mark.parametrize("base", [None, "bert"])
def test_answers_are_learnt_with_their_ends_and_prompts_stay_clean(command, tmp_path, monkeypatch, base):
    pairs = {"one": "a cat", "two": "it", "three": "the dog ran"}
    lines = [json.dumps({"id": i, "Prompt": p, "answer": a}) for i, (p, a) in enumerate(pairs.items())]
    for split in ("train", "valid", "test"):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / f"{split}.jsonl").write_text("\n".join(lines * 4))
    recipe = ["quick-text", *tiny("quick-text", "warm_up=5"), "--lr", 0.04]
    if base:
        recipe = [
            "lm1b-large",
            "--base",
            bases.masked_lm(tmp_path / "base"),
            "--set=positions=96",
            "--set=network.rank=0",
            "--lr",
            0.1,
        ]
    shown, observe = [], d3pm.networks.Network.forward
    command("fit", *recipe, "--data", "data", "--out", "run", "--steps", 150, '--set=shares={"absorbing":1}')
    for prompt, answer in pairs.items():
        assert (
            command(
                "sample",
                "run",
                "--prompt",
                prompt,
                "--count",
                2,
                "--temperature",
                0,
                "--reveal",
                1,
                "--order",
                "confidence",
            )
            == f"{answer}\n" * 2
        )
    monkeypatch.setattr(
        d3pm.networks.Network, "forward", lambda *args, **more: shown.append(args[1]) or observe(*args, **more)
    )
    assert "bits an answer" in command("evaluate", "run", "--data", "data", "--steps", 2)
    assert all((seen[:, :2, -1] == 1).all() for seen in shown)
    command("sample", "run", fails="with --prompt")
    command("sample", "run", "--prompt", "one " * 60, fails="This model reads up to")


def test_the_columns_of_pairs_are_found_or_asked_for(command):
    Path("a.csv").write_text("question,input,output\n" + "".join(f"q{i},i{i},o{i}\n" for i in range(40)) + "q,i,\n")
    command("inspect", "quick-text", "--data", "a.csv", fails="--column question,output")
    assert "Skipped 1 pair as empty" in command(
        "inspect", "quick-text", "--data", "a.csv", "--column", "input,output", "--out", "o"
    )
    assert "i7\to7" in "".join(path.read_text() for path in Path("o").iterdir()).splitlines()


def replace_codec(model):
    model = copy.copy(model)
    model.codec = CharacterCodec(alphabet=" ab\ufffd", verbatim=True)
    return model


def test_a_prompt_is_continued(command, lm):
    printed = command("sample", "lm1b-char", "--prompt", "The price", "--count", 3, "--steps", 2).splitlines()
    assert [line[:9] for line in printed] == ["the price"] * 3
    assert len({len(line) for line in printed} - {9}) == 3
    with pytest.raises(ValueError, match="does not know"):
        replace_codec(lm).complete("Zoë")
    assert lm.complete("so", 2, lengths=5, steps=1).shape == (2, 5)


def test_a_causal_lm_judges_text_beside_its_entropy_and_real_text(command, text, tmp_path):
    judge = fluency.CausalJudge(str(bases.causal_lm(tmp_path / "gpt")), torch.device("cpu"))
    ids = judge._tokenizer(" the cat the cat", add_special_tokens=False, return_tensors="pt").input_ids
    perplexity = math.exp(judge._network(ids, labels=ids).loss.item())
    assert (
        judge.report([" the cat the cat", ""])
        == f"perplexity {perplexity:.1f} under {judge.name}, entropy 1.00 bits a token"
    )
    words = ["evaluate", "lm1b-char", "--data", text, "--limit", 2, "--steps", 2, "--corruption", "absorbing"]
    lines = [
        line for line in command(*words, "--judge", "gpt", "--samples", 4).splitlines() if "under gpt, entropy" in line
    ]
    assert [line.split()[0] for line in lines] == ["real", "4"]
    command(*words, "--judge", bases.masked_lm(tmp_path / "bert"), fails="is a masked language model")
