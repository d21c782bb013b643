"""Quicker forms of a few operations on K-wide tensors, for the CPU. Each gives what torch's own does."""

import numpy as np
import torch
from torch import Tensor


def _plain(x: Tensor) -> bool:
    if torch.compiler.is_compiling():
        return False
    return x.is_cpu and not x.requires_grad and x.is_contiguous()


def _for_numpy(x: Tensor) -> bool:
    """NumPy's loops are vectorised better than torch's, but have one thread."""
    return _plain(x) and torch.get_num_threads() <= 2


def softmax_(x: Tensor) -> Tensor:
    """Over the last dimension, in x's own memory."""
    return torch.softmax(x, -1, out=x) if _plain(x) else x.softmax(-1)


def sums(x: Tensor) -> Tensor:
    """Over a short last dimension. A product into given memory is not subject to autocast."""
    if not _plain(x) or not x.is_floating_point():
        return x.sum(-1)
    total = x.new_empty(x.shape[:-1])
    torch.mv(x.view(-1, x.shape[-1]), x.new_ones(x.shape[-1]), out=total.view(-1))
    return total


def log_(x: Tensor) -> Tensor:
    if not _for_numpy(x):
        return x.log_()
    with np.errstate(all="ignore"):
        np.log(x.numpy(), out=x.numpy())
    return x


def mode(chances: Tensor) -> tuple[Tensor, Tensor]:
    """The greatest chance in the last dimension, and its state."""
    index = torch.as_tensor(chances.numpy().argmax(-1)) if _for_numpy(chances) else chances.argmax(-1)
    return chances.gather(-1, index[..., None])[..., 0], index
