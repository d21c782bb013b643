"""ZeroGPU: a Space borrows a GPU for each job that samples, and uses the CPU for a visitor who gets none."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress

import spaces
import torch

from d3pm.corruptions.products import PIECES, RECENT, TABLES

from . import cores
from .jobs import JOBS, Job
from .playground import Playground
from .requests import Checked
from .visitors import Visitor
from .worker import Batch, Batches, encoded, in_words, on_cpu

SECONDS = 30
WAITING, REFUSED = "Waiting for a GPU…", "No GPU could be had, so this runs on the processor…"


class Refusal(ValueError):
    """The job's own failure, in words for the visitor. `spaces` would pass on only the name of its class."""


def borrowed(playground: Playground, twin: Playground) -> Callable[[Job, Checked], Batches]:
    """`twin` holds the same models. They go to CUDA before the server starts. A job's arguments must pickle."""
    media = [*twin.pictures.values(), *twin.texts.values()]
    for name, large in twin.large.items():
        with suppress(ValueError):  # a visitor who chooses it is told why
            media.append(large.medium())
            playground.large[name].medium()  # now, since `spaces` may delete the download when the server starts
    if torch.cuda.is_available():
        for medium in media:
            medium.model.network.to("cuda")
    for cache in (TABLES, RECENT, PIECES):  # a job is a fork, which must not begin while another thread holds a lock
        lock = cache._lock
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

    @spaces.GPU(duration=SECONDS)
    @torch.inference_mode()
    def on_gpu(name: str, request: Checked) -> Iterator[str | Refusal]:
        try:
            yield from encoded(twin, JOBS[name], request)
        except ValueError as error:
            yield Refusal(in_words(error))

    def fetched(job: Job, request: Checked) -> Iterator[str]:
        for message in (messages := on_gpu(job.name, request)):
            if isinstance(message, Refusal):
                next(messages, None)  # to its end, which hands the card back
                raise message
            yield message

    async def work(job: Job, request: Checked) -> Batches:
        yield Batch(waiting=WAITING)
        begun, visitor = False, Visitor()
        thread = ThreadPoolExecutor(1)  # the wait for a card blocks its thread, so each job has its own
        try:
            async with aclosing(cores.in_turns(fetched(job, request), thread)) as turns:
                async for messages in turns:
                    begun = begun or bool(messages)
                    yield Batch(messages)
        except asyncio.CancelledError:
            # `spaces` sees that a visitor has left only while their event runs, so stay until it stops waiting.
            visitor.leave()
            await asyncio.to_thread(thread.shutdown)
            raise
        except Refusal:
            raise
        except Exception as error:  # no quota, no card, or the card was taken back
            if begun:
                raise ValueError("The GPU's time ran out. Try fewer steps.") from None
            logging.info("No GPU for this job: %s", error)
            yield Batch(waiting=REFUSED)
            async with aclosing(on_cpu(encoded(playground, job, request), job.lane)) as batches:
                async for batch in batches:
                    yield batch

    return work
