"""All that the page can ask the server to do. A job yields messages, and does its work between them.

    @job(lane="quick")
    def entry(playground: Playground, request: Cell) -> Iterator[Entry | None]: ...

Work can be stopped only at a `yield`, so a job yields None when it has nothing to send yet. It raises ValueError in
words for the visitor.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_type_hints

from .requests import Checked

# Each lane has its own thread, so that a hover does not wait behind a long job.
# long: runs networks. matrices: draws tables. quick: answers a click or a hover. file: reads a large request.
Lane = Literal["long", "matrices", "quick", "file"]


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[Any, Any], Iterator[Any]]
    request: type[Checked]
    message: Any = None  # the type of what it yields
    lane: Lane = "long"
    sampling: bool = False  # it gains from a GPU, and may run in another process


JOBS: dict[str, Job] = {}


def job[Work: Callable[[Any, Any], Iterator[Any]]](
    *, name: str = "", lane: Lane = "long", sampling: bool = False
) -> Callable[[Work], Work]:
    """Offers a generator to the page, under its own name and with the types of its annotations."""

    def register(work: Work) -> Work:
        *_, request, messages = get_type_hints(work).values()
        called = name or work.__name__
        JOBS[called] = Job(called, work, request, get_args(messages)[0], lane, sampling)
        return work

    return register
