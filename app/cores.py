"""Gives the cores to one thread, at which long jobs take turns.

OpenMP makes a team for every thread that calls torch. Once its teams outnumber the cores, even idle, GNU's sleeps
between operations, and a small network takes twice as long.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")

_THREAD = ThreadPoolExecutor(1, "cores")


def reserve() -> None:
    """Call before any other use of torch. A thread keeps the count that it first sees, and all others will see 1."""
    _THREAD.submit(torch.get_num_threads).result()
    torch.set_num_threads(1)


def in_turns(work: Iterator[Item]) -> Iterator[Item]:
    """Each item is made on that thread, when it is asked for."""
    turn = torch.inference_mode()(lambda: next(work, None))
    while (item := _THREAD.submit(turn).result()) is not None:
        yield item
