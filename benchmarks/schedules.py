"""Time the mutual-information schedules, and report peak memory: python -m benchmarks.schedules"""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

import d3pm

from .timing import heading, row


@contextmanager
def timed(task: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    row(task, time.perf_counter() - start, peak / 1e9)


def zipf(size: int) -> torch.Tensor:
    weights = 1 / torch.arange(1, size + 1, dtype=torch.float64)
    return weights / weights.sum()


def main() -> None:
    torch.manual_seed(0)
    heading("Task", "Seconds", "Peak memory of the process so far, GB")
    with timed("Schedule for a dense random rate matrix, K = 256"):
        d3pm.RateMatrix(torch.randn(256, 256).softmax(1) - torch.eye(256), marginal=zipf(256))
    # Few dimensions, or tight clusters, make a graph that mixes slowly. Many make hubs.
    clustered = torch.randn(64, 32).repeat(128, 1) + 0.8 * torch.randn(8192, 32)
    spaces = {"256 dimensions": torch.randn(8192, 256), "64 clusters": clustered, "3 dimensions": torch.randn(8192, 3)}
    for name, embeddings in spaces.items():
        with timed(f"Neighbours, K = 8,192, {name}: graph and schedule"):
            p = d3pm.Neighbours(embeddings, marginal=zipf(8192))
        with timed("... then corrupt 128 tokens to t = 500 and take one step"):
            p.step(torch.randn(1, 128, 8192), p.corrupt(torch.randint(8192, (1, 128)), 500), 499, 500)


if __name__ == "__main__":
    main()
