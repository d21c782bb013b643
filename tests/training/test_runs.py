"""Nothing is lost, however a run ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

import d3pm
from tests.servers import ROOT, free_port
from tests.training.conftest import tiny
from train import runs, state
from train.objective import Objective

ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}


class Killed(BaseException):
    pass


def fit(text, out, steps=6, *more):
    settings = tiny("quick-text", 'shares={"absorbing":1}')
    return [
        "fit",
        "quick-text",
        "--data",
        str(text),
        "--out",
        out,
        "--steps",
        str(steps),
        "--device",
        "cpu",
        *settings,
        *more,
    ]


def assert_same(first, second):
    for name in ("state.safetensors", "model.safetensors"):
        a, b = (load_file(Path(folder, name)) for folder in (first, second))
        assert a.keys() == b.keys()
        assert all(torch.equal(a[key], b[key]) for key in a)


def at_step(monkeypatch, number, act):
    forward, calls = Objective.forward, []

    def spied(*arguments):
        calls.append(1)
        loss = forward(*arguments)
        return act(loss) if len(calls) == number else loss

    monkeypatch.setattr(Objective, "forward", spied)


def test_a_run_killed_at_any_write_resumes_to_the_same_weights(command, text, monkeypatch):
    replace, writes = Path.replace, []

    def counted(source, target):
        writes.append(target)
        if len(writes) == fatal:
            raise Killed
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", counted)
    fatal = 0
    command(*fit(text, "whole", 2, "--every", "0"))
    for fatal in range(1, len(writes) + 1):
        writes.clear()
        with pytest.raises(Killed):
            command(*fit(text, f"cut{fatal}", 2, "--every", "0"))
        if fatal == 1:  # not even the settings were written
            command(*fit(text, "cut1", 2))
        elif not (Path(f"cut{fatal}", state.FILE).exists() and state.progress(Path(f"cut{fatal}")).finished):
            command("resume", f"cut{fatal}", "--device", "cpu")
        assert_same("whole", f"cut{fatal}")
        assert [run["steps"] for run in d3pm.load(f"cut{fatal}").runs] == [2]


def test_a_process_killed_outright_resumes_to_the_same_weights(command, text):
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    process = subprocess.Popen(
        [sys.executable, "-m", "train", *fit(text, "cut", 80, "--every", "0.001")], env=ENVIRONMENT | threads
    )
    while not Path("cut", state.FILE).exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert 0 < state.progress(Path("cut")).step < 80
    Path("cut/run.json").write_text(json.dumps(json.loads(Path("cut/run.json").read_text()) | {"every": 5}))
    command("resume", "cut", "--device", "cpu")
    command(*fit(text, "whole", 80))
    assert_same("whole", "cut")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_saves(command, text, monkeypatch, number):
    at_step(monkeypatch, 3, lambda loss: signal.raise_signal(number) or loss)
    command(*fit(text, "cut"), fails="130")
    assert d3pm.load("cut").runs[0]["steps"] == 3
    with FileLock("cut/.lock"):
        command("resume", "cut", fails="Another process is training")
    shutil.move(text, "moved")
    command("resume", "cut", fails="is not a file")
    shutil.copytree("moved", text)
    (text / "train.txt").write_text("The cat ran.\n")
    command("resume", "cut", fails="has changed since the run began")
    command("resume", "cut", "--data", "moved", "--device", "cpu")
    command(*fit("moved", "whole"))
    assert_same("whole", "cut")


def test_a_non_finite_loss_never_replaces_a_good_checkpoint(command, text, monkeypatch):
    at_step(monkeypatch, 3, lambda loss: loss * torch.nan)
    command(*fit(text, "out", 6, "--every", "0"), fails="not finite at step 3")
    assert state.progress(Path("out")).step == 2
    assert all(weight.isfinite().all() for weight in d3pm.load("out").network.parameters())


def test_a_finished_run_is_not_overwritten_and_a_failed_start_leaves_nothing(command, text):
    command(*fit(text, "out", 1)[:6], "--minutes", 0.002, *tiny("quick-text"))
    before = Path("out/model.safetensors").read_bytes()
    command(*fit(text, "out"), fails="is not empty")
    command("resume", "out", fails="is finished")
    command("export", "lm1b-char", "--out", "out", fails="is not empty")
    assert Path("out/model.safetensors").read_bytes() == before
    command("fit", "quick", "--data", text, "--out", "new", fails="holds no file that ends in")
    command("fit", "quick", "--data", text, "--out", "new", "--init", "out", fails="is for pictures")
    assert not Path("new").exists()


def test_a_training_state_of_format_1_opens_whole_and_goes_on(command):
    fixture = ROOT / "tests/fixtures/format-1"
    shutil.copytree(fixture / "run", "run")
    opened = state.State(d3pm.load("run", "cpu"), runs.read(Path("run")).recipe)
    opened.restore(Path("run"))
    opened.save(Path("again"))
    assert_same("run", "again")
    assert state.progress(Path("again")) == state.progress(Path("run"))
    command("resume", "run", "--data", fixture / "run.txt", "--device", "cpu")
    assert (opened.progress.step, state.progress(Path("run")).step) == (3, 6)


def test_two_processes_train_one_model_on_different_data(command, text):
    Path("spy.py").write_text("""
import os, torch
from train import cli, objective
forward, seen = objective.Objective.forward, []
def spied(self, x, labels):
    seen.append(x)
    torch.save((seen, self.network.state_dict()), f"rank{os.environ['RANK']}.pt")
    return forward(self, x, labels)
objective.Objective.forward = spied
cli.main()
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words = [*launcher, f"--master-port={free_port()}", "spy.py", *fit(text, "out", 4, "--set", "accumulate=2")]
    subprocess.run(
        words,
        env=ENVIRONMENT | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        check=True,
        timeout=200,
    )
    (first, mine), (second, theirs) = (torch.load(f"rank{rank}.pt") for rank in range(2))
    assert len(first) == len(second) == 8
    assert sum(not torch.equal(a, b) for a, b in zip(first, second, strict=True)) >= 4
    assert mine["head.weight"].any()
    assert all(torch.equal(mine[name], theirs[name]) for name in mine)
    run = d3pm.load("out").runs[0]
    assert (run["processes"], run["examples"]) == (2, sum(map(len, first + second)))
