"""Apple's GPUs lack some operations, and float64. Meta tensors take a GPU's branches anywhere, so they stand in."""

import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import d3pm
from tests.cases import KINDS, Case
from tests.library.test_checkpoint import FORMAT_1
from train.objective import Objective
from train.recipes import RECIPES
from train.state import State

aten = torch.ops.aten


@cache
def native_functions():
    table = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(table.read_text(encoding="utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {entry["func"].partition("(")[0]: entry for entry in entries}


def has_kernel(name):
    entry = native_functions()[name]
    keys = {key for keys in entry.get("dispatch", {}) for key in keys.split(", ")}
    if any(key == "MPS" or key.startswith("Composite") for key in keys):
        return True
    return has_kernel(entry["structured_delegate"]) if "structured_delegate" in entry else not keys


class Trace(TorchDispatchMode):
    """Notes each operation on the device that MPS could not run. What is read back to the host is all ones."""

    def __init__(self):
        super().__init__()
        self.seen, self.faults = set(), set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with self:
            if (result := op.decompose(*args, **kwargs)) is not NotImplemented:  # as it is outside inference mode
                return result
        if op is aten._local_scalar_dense.default and args[0].is_meta:
            return torch.ones((), dtype=args[0].dtype).item()
        if op is aten._to_copy.default and args[0].is_meta and kwargs.get("device") == torch.device("cpu"):
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        result = op(*args, **kwargs)
        tensors = [each for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)]
        if there := [each for each in tensors if each.is_meta]:
            name = op.name().removeprefix("aten::")
            self.seen.add(name)
            if any(each.dtype == torch.float64 or each.layout != torch.strided for each in there):
                self.faults.add(f"{name} in float64, or sparse")
            elif name in native_functions() and not has_kernel(name):
                self.faults.add(name)
        return result


@pytest.fixture
def trace(monkeypatch):
    monkeypatch.setattr(d3pm.draws, "WITHOUT_FLOAT64", ("meta",))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(
        sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_, **__: None, raising=False
    )
    return Trace()


def test_the_trace_finds_what_is_missing(trace):
    x = torch.ones(3, device="meta")
    with trace:
        x.mode(), x.double(), x.softmax(0)
    assert trace.faults == {"mode", "_to_copy in float64, or sparse"}


@pytest.mark.parametrize("kind", [*KINDS, "large graph"])
def test_every_corruption_runs(kind, trace):
    p = d3pm.Neighbours(torch.randn(1030, 8), [0.5, 1.0]) if kind == "large graph" else Case(kind, 2).p
    logits, x0 = (
        torch.randn(2, 3, p.num_states, device="meta", requires_grad=True),
        torch.zeros(2, 3, device="meta").long(),
    )
    with trace:
        for form in ("joint", "mixture"):
            diffusion = d3pm.Diffusion(lambda *_: logits, p, form)
            diffusion.loss(x0, 0.1).backward()
            diffusion.bound(x0, draws=1, steps=2)
            list(diffusion.generate(x0.shape, device="meta", steps=1, correctors=1))
        p.step(logits, x0, 0, 1), p.reverse(logits, x0, 0, 1), p.posterior(x0, x0, 0, 1), list(p.trajectory(x0, [1]))
    assert "_softmax" in trace.seen
    assert trace.faults == set()


@pytest.mark.parametrize("name", ["palettes", "text", "refining", "map", "ddpm", "t5"])
def test_every_network_samples_scores_and_trains(name, trace):
    model = d3pm.load(FORMAT_1 / name, "cpu")
    x = model.sample(2, steps=1, lengths=model.shape[0] if model.codec.ragged else None)
    known = {"known": x.where(x % 2 == 0, -1), "lengths": x.shape[1] if model.codec.ragged else None}
    guided = {"labels": 0, "guidance": 2} if model.classes else {}
    recipe = RECIPES["quick"].changed(shares=dict.fromkeys(model.corruptions, 1), groups=2, flip=True)
    if not model.takes_any_corruption:
        recipe = recipe.changed(loss="hybrid", optimiser="adam")
    model.network.to("meta")
    state, objective = State(model, recipe), Objective(model, recipe)
    with trace:
        for corruption in model.corruptions:
            list(model.generate(2, corruption, steps=1, temperature=2, top_p=0.9, **known, **guided))
        model.bits_per_dim(x, draws=1, steps=1)
        if "absorbing" in model.corruptions:
            model.sample(2, steps=1, order="margin", remask=0.1, reward=lambda x0: torch.zeros(2), candidates=1)
        objective(x.to("meta"), None).backward()
        torch.nn.utils.clip_grad_norm_(model.network.parameters(), 1)
        state.step(1)
    assert any("backward" in name for name in trace.seen)
    assert trace.faults == set()
