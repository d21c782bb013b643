"""The jobs as events of Gradio's queue, which gives them their seats, their order and their cancelling."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

import gradio as gr

from .jobs import JOBS, Job, Lane
from .requests import parsed
from .visitors import Visitor
from .worker import Batch, Worker, in_words

SEATS, QUEUE_PLACES = 8, 32


def add(worker: Worker) -> None:
    """Call this inside the page's Blocks. A quick job is here too, for when it turns out not to be quick."""
    # All share their components, since each new session makes a copy of every one. `gr.api` would add two a job.
    trigger, text = gr.Button(visible=False), gr.Textbox(visible=False)
    for job in JOBS.values():
        if job.lane != "file":
            lane: Lane = "long" if job.lane == "long" else "matrices"
            trigger.click(
                _event(worker, job, lane),
                inputs=text,
                outputs=text,
                preprocess=False,
                postprocess=False,
                api_name=f"job_{job.name}",
                concurrency_id=lane,
                concurrency_limit=SEATS,
                api_visibility="undocumented",
            )


def _event(worker: Worker, job: Job, lane: Lane) -> Callable[[str], Any]:
    """It takes and gives JSON as text. Gradio would walk through any other value, to send only what has changed."""

    async def event(request: str) -> AsyncIterator[str]:
        visitor = Visitor()
        try:
            async with aclosing(worker.batches(job, parsed(job.request, str(request).encode()), lane)) as batches:
                async for batch in batches:
                    if not await visitor.caught_up():
                        return
                    if batch.messages or batch.waiting:
                        yield batch.json()
        except Exception as error:
            raise gr.Error(in_words(error), print_exception=False) from None
        yield Batch(done=True).json()  # Gradio sends the last value twice

    return event
