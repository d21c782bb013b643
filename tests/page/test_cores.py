import subprocess
import sys
from types import SimpleNamespace

import pytest

from app import cores
from tests.servers import ROOT

COUNTS = """
from concurrent.futures import ThreadPoolExecutor
import torch
from app import cores
torch.set_num_threads(2)
cores.reserve()
print(*sum(cores.in_turns(torch.get_num_threads() for _ in "ab"), []))
print(torch.get_num_threads(), ThreadPoolExecutor().submit(torch.get_num_threads).result())
"""


def test_only_long_jobs_use_several_cores():
    output = subprocess.check_output([sys.executable, "-c", COUNTS], cwd=ROOT, text=True)
    assert output.splitlines() == ["2 2", "1 1"]


def test_a_job_works_only_when_asked_and_its_failure_is_its_own():
    done = []

    def job(name):
        done.append(name)
        yield name
        raise ValueError(name)

    first, second = cores.in_turns(job("first")), cores.in_turns(job("second"))
    assert (next(second), done) == (["second"], ["second"])
    with pytest.raises(ValueError, match="second"):
        next(second)
    assert (next(first), done) == (["first"], ["second", "first"])


def test_a_turn_lasts_its_time_however_much_is_made_in_it(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(cores, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def job():
        for item in "a", "", "b", "c", "", "", "d":
            clock[0] += 0.4 * cores.TURN_SECONDS
            yield item

    assert list(cores.in_turns(job())) == [["a", "b"], ["c"], ["d"]]
