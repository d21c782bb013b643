"""The options of `sample`, `denoise` and `generate`, listed and checked once."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Self, cast

import torch
from torch import Tensor

from .. import checks
from ..draws import Seed
from .samplers import ORDERS, Sampler


@dataclass(frozen=True, kw_only=True)
class Options:
    """The defaults are ancestral sampling, which follows the very model that the bound scores."""

    steps: int | None = None  # None takes every time
    grid: str | Sequence[int] | None = None  # a spacing's name, or times that fall from t to 0
    seed: Seed = None  # one, or one for each row
    known: Tensor | None = None  # clean states to keep, and -1 where the model is to fill in

    temperature: float = 1.0  # of the belief about x_0; 0 takes its mode
    top_p: float = 1.0  # keep the likeliest states that hold this much of the belief, and any that tie
    spread: float = 1.0  # for ordered states, scales how far a draw of x_0 lies from the belief's mean
    banned: Sequence[int] = ()  # states that the model never chooses
    allowed: Tensor | None = None  # bool, broadcast to (B, *shape, K): the clean states that a position may end in
    reward: Callable[[Tensor], Tensor] | None = None  # x_0 (B, *shape) -> (B,), higher being better
    candidates: int = 8  # draws of x_0 that the reward weighs at each step

    order: str | Callable[[Tensor], Tensor] = "random"  # which masks go first: a name, or belief -> a score a position
    reveal: int | None = None  # settle exactly so many a step, in as many steps as that takes
    threshold: float | None = None  # or all that are at least this sure, and at least one
    block: int | None = None  # finish blocks of so many positions from left to right
    remask: float = 0.0  # ReMDM: the chance, at most, that a step masks a settled position again
    correctors: int = 0  # times to undo each step with fresh noise and take it again
    sampler: Sampler | None = None  # your own step: (belief, step) -> the next state

    guesses: bool = True  # frames carry the model's guess of x_0, for which no step can skip the network

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be finite and at least 0, got {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p must lie in (0, 1], got {self.top_p}")
        for name in ("threshold", "remask", "spread"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise ValueError(f"{name} must lie in [0, 1], got {value}")
        for name, least in (("candidates", 1), ("reveal", 1), ("block", 1), ("correctors", 0)):
            if (value := getattr(self, name)) is not None:
                checks.integer(name, value, least)
        if not callable(self.order) and self.order not in list(ORDERS):
            raise ValueError(f"order must be a function or one of {', '.join(ORDERS)}, got {self.order!r}")
        for name in ("reward", "sampler"):
            if (value := getattr(self, name)) is not None and not callable(value):
                raise ValueError(f"{name} must be a function, got {value!r}")
        if self.allowed is not None:
            object.__setattr__(self, "allowed", checks.booleans("allowed", self.allowed))
        self._check_together()

    def _check_together(self) -> None:
        if self.reveal is not None and self.threshold is not None:
            raise ValueError("give reveal or threshold, not both")
        if self.sampler is not None and self.unmasking:
            raise ValueError(f"sampler takes the whole step, so it cannot go with {self.unmasking[0]}")
        timed = {"grid": self.grid is not None, "remask": self.remask, "correctors": self.correctors}
        if self.gridless and (clash := [name for name, given in timed.items() if given]):
            raise ValueError(f"{self.gridless[0]} follows no time grid, so it cannot go with {clash[0]}")

    @property
    def gridless(self) -> list[str]:
        """Of the options that were given, those that take as many steps as they need."""
        return [name for name in ("reveal", "threshold", "block") if getattr(self, name) is not None]

    @property
    def unmasking(self) -> list[str]:
        """And those that need an absorbing corruption."""
        given = {"order": self.order != "random", "remask": self.remask}
        return [name for name, value in given.items() if value] + self.gridless

    def for_rows(self, rows: slice, shape: Sequence[int]) -> Self:
        """For some rows of a batch of this shape."""
        known, allowed = self.known, self.allowed
        if known is not None:
            known = checks.broadcast("known", torch.as_tensor(known), shape)[rows]
        if allowed is not None and allowed.ndim > len(shape) and len(allowed) > 1:
            allowed = checks.shape("allowed", allowed, (shape[0], *allowed.shape[1:]))[rows]
        return replace(self, known=known, allowed=allowed)


def takes_options[Method: Callable[..., Any]](**defaults: Any) -> Callable[[Method], Method]:
    """For a method that ends in **options: its signature shows the fields of `Options`, and it refuses others.

    `defaults` are those in which the method departs from `Options`.
    """

    def decorate(method: Method) -> Method:
        own = inspect.signature(method)
        parameters = {name: each for name, each in own.parameters.items() if each.kind is not each.VAR_KEYWORD}
        for name, each in inspect.signature(Options).parameters.items():
            parameters.setdefault(name, each.replace(default=defaults.get(name, each.default)))

        @wraps(method)
        def checked(*args: Any, **options: Any) -> Any:
            if unknown := [name for name in options if name not in parameters]:
                offered = ", ".join(name for name in parameters if name != "self")
                raise TypeError(f"{method.__qualname__}() has no option {unknown[0]!r}. It takes {offered}")
            return method(*args, **options)

        checked.__signature__ = own.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        return cast(Method, checked)

    return decorate
