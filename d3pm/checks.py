"""Argument checks. Each error names the argument.

Values are checked on the CPU only: reading them back from a GPU would stall every call.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

TOLERANCE = 1e-5  # how far from 1 a sum may be: float32 input passes, a typing slip does not


def integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or value < low or (high is not None and value > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {span}, got {value!r}")
    return int(value)


def integers(name: str, x: Tensor, low: int, high: int) -> Tensor:
    """`x` as int64, with every entry in low..high."""
    if not isinstance(x, Tensor) or x.is_floating_point() or x.is_complex() or x.dtype == torch.bool:
        raise ValueError(f"{name} must be an integer tensor, got {getattr(x, 'dtype', type(x).__name__)}")
    x = x.long()
    if x.is_cpu and x.numel():
        least, most = map(int, x.aminmax())
        if least < low or most > high:
            raise ValueError(f"{name} must lie in {low}..{high}, got {least if least < low else most}")
    return x


def host(x: Any) -> Tensor:
    """An array, a list or a tensor on the CPU, where its values get checked."""
    return torch.as_tensor(x, device="cpu")


def per_row(name: str, values: Any, count: int, low: int, high: int) -> Tensor:
    """One integer for all `count` rows, or one for each, as (count,) on the CPU."""
    rows = integers(name, host(values), low, high)
    return shape(name, rows, (count,)) if rows.ndim else rows.expand(count)


def shape(name: str, x: Tensor, expected: tuple[int, ...]) -> Tensor:
    if x.shape != expected:
        raise ValueError(f"{name} must have shape {tuple(expected)}, got {tuple(x.shape)}")
    return x


def may_be_padded(x: Tensor) -> bool:
    """Whether x holds -1. On a GPU, where finding out would stall, it is taken to."""
    return not x.is_cpu or (x.numel() > 0 and int(x.min()) < 0)


def lengths(valid: Tensor) -> Tensor:
    """Of each row, up to its last valid position. (B, L) -> (B,), on the CPU."""
    return (valid.cpu() * torch.arange(1, valid.shape[1] + 1)).amax(1)


def booleans(name: str, value: Any) -> Tensor:
    flags = torch.as_tensor(value)
    if flags.dtype != torch.bool or not flags.ndim:
        raise ValueError(f"{name} must be a boolean tensor, got {flags.dtype} of shape {tuple(flags.shape)}")
    return flags


def broadcast(name: str, value: Tensor, batch: Sequence[int]) -> Tensor:
    """`value` in the shape of a batch. One without the batch dimension serves every row."""
    if value.shape not in (tuple(batch[1:]), (1, *batch[1:])):
        shape(name, value, tuple(batch))
    return value.expand(*batch)


def mask(name: str, value: Tensor, x: Tensor) -> Tensor:
    """A boolean mask of x's shape, on its device."""
    return broadcast(name, booleans(name, value).to(x.device), x.shape)


def floats(name: str, values: Any, ndim: int) -> Tensor:
    """A non-empty float64 copy on the CPU, free of NaN."""
    try:
        x = torch.as_tensor(values, dtype=torch.float64, device="cpu").detach().clone()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if x.ndim != ndim or not x.numel():
        raise ValueError(f"{name} must be a non-empty {ndim}-dimensional array, got shape {tuple(x.shape)}")
    if x.isnan().any():
        raise ValueError(f"{name} holds NaN")
    return x


def betas(values: Any, high: float = 1.0) -> Tensor:
    x = floats("betas", values, 1)
    if x.min() < 0 or x.max() > high or x.isinf().any():
        raise ValueError(f"betas must be finite and lie in [0, {high:g}], got {x.min():g} to {x.max():g}")
    return x


def distributions(name: str, values: Any, ndim: int = 1) -> Tensor:
    """Probabilities along the last dimension, renormalised in float64."""
    x = floats(name, values, ndim)
    if x.min() < 0:
        raise ValueError(f"{name} must not be negative, got {x.min():g}")
    sums = x.sum(-1, keepdim=True)
    worst = sums.flatten()[(sums - 1).abs().argmax()]
    if abs(worst - 1) > TOLERANCE:
        raise ValueError(f"{name} must sum to 1{' in every row' if ndim > 1 else ''}, got {worst:g}")
    return x / sums


def square(name: str, x: Tensor) -> int:
    if x.shape[-1] != x.shape[-2] or x.shape[-1] < 2:
        raise ValueError(f"{name} must be square and at least 2 x 2, got shape {tuple(x.shape)}")
    return x.shape[-1]


def rate_matrix(values: Any) -> Tensor:
    """A dense generator: non-negative off the diagonal, with rows that sum to exactly 0."""
    rate = floats("rate", values, 2)
    square("rate", rate)
    moves = rate.clone().fill_diagonal_(0)
    if moves.min() < 0 or not moves.any() or rate.isinf().any():
        raise ValueError("rate must be finite, non-negative off the diagonal, and not all zero")
    if rate.sum(1).abs().max() > TOLERANCE * moves.sum(1).max():
        raise ValueError("rate must have rows that sum to 0")
    return moves - moves.sum(1).diag()
