"""Gives the cores to one thread, at which long jobs take turns.

OpenMP makes a team for every thread that calls torch. Once its teams outnumber the cores, even idle, GNU's sleeps
between operations, and a small network takes twice as long.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")

TURN_SECONDS = 0.12

_THREAD = ThreadPoolExecutor(1, "cores")


def reserve() -> None:
    """Call before any other use of torch. A thread keeps the count that it first sees, and all others will see 1."""
    _THREAD.submit(torch.get_num_threads).result()
    torch.set_num_threads(1)


def batched(work: Iterator[Item]) -> Iterator[list[Item]]:
    """What each turn's time makes. An empty item only gives the chance to end a turn."""
    batch, start = [], time.monotonic()
    try:
        for item in work:
            batch += [item] if item else []
            if time.monotonic() - start > TURN_SECONDS:
                yield batch
                batch, start = [], time.monotonic()
    except Exception:
        yield batch  # what was made before a failure still counts
        raise
    yield batch


def in_turns(work: Iterator[Item]) -> Iterator[list[Item]]:
    """Each batch is made on that thread, when it is asked for."""
    batches = batched(work)
    turn = torch.inference_mode()(lambda: next(batches, None))
    while (batch := _THREAD.submit(turn).result()) is not None:
        yield batch
