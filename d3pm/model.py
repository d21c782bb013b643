"""A trained denoiser with its codec and its named corruptions."""

import os
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from . import checkpoint, checks
from .bounds import Bound
from .checkpoint import Config
from .codecs.text import PAD
from .conditioning import Conditioned, Labels, Lengths, with_mask
from .corruptions import Absorbing, Corruption, Gaussian, Neighbours, Uniform
from .corruptions.tiles import Time
from .diffusion import Seed, streams
from .draws import categorical, uniform
from .networks import EvidenceNetwork, ImageNetwork, TextNetwork
from .sampling import Frame

SAMPLING_STEPS = 50


class Model:
    """`data` holds what the model knows of its training set: `marginal`, and for text `lengths` and `graph`.

    Text may be any length up to `shape`. In a batch, -1 fills each row past its end.
    """

    def __init__(self, config: Config, data: dict[str, Tensor]) -> None:
        self.config, self.data, self.codec = config, data, config.codec
        self.shape, self.num_states, self.classes = self.codec.shape, self.codec.num_states, config.classes
        for name in ("marginal",) if self.codec.ordered else ("marginal", "lengths", "graph"):
            if name not in data:
                raise ValueError(f"data.{name} is missing")
        self.marginal = checks.shape("marginal", data["marginal"], (self.num_states,))
        kind: Any = ImageNetwork if self.codec.ordered else TextNetwork
        self.network: EvidenceNetwork = kind(self.shape, self.marginal, len(self.classes), **config.network).eval()
        self.corruptions = ("uniform", "absorbing", "gaussian" if self.codec.ordered else "neighbours")
        self._named: dict[str, Corruption] = {}

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def to(self, device: torch.device | str) -> Self:
        self.network.to(pick_device(device))
        return self

    def encode(self, datum: Any) -> Tensor:
        """A picture, a picture's path or a sentence as integers, on the model's device."""
        return self.codec.encode(datum).to(self.device)

    def decode(self, x: Tensor) -> Any:
        """One datum as a PIL image or a string."""
        return self.codec.decode(x)

    def corruption(self, corruption: str | Corruption) -> Corruption:
        """The object behind a name. An object is checked and handed back."""
        size, steps = self.num_states, self.config.steps
        if isinstance(corruption, Corruption):
            if corruption.num_states not in (size, size + 1):
                raise ValueError(f"corruption must have {size} states, or one more for a mask: got {corruption}")
            return corruption
        if corruption not in self.corruptions:
            raise ValueError(f"corruption must be a Corruption or one of {self.corruptions}, got {corruption!r}")
        if corruption not in self._named:
            mask = size // 2 if self.codec.ordered else size
            self._named[corruption] = {
                "uniform": lambda: Uniform(size, steps=steps),
                "absorbing": lambda: Absorbing(max(size, mask + 1), state=mask, mask=mask == size, steps=steps),
                "gaussian": lambda: Gaussian(size, steps=steps),
                "neighbours": lambda: Neighbours(graph=self.data["graph"], marginal=self.marginal, steps=steps),
            }[corruption]()
        return self._named[corruption]

    @torch.no_grad()
    def predict(
        self,
        xt: Tensor,
        t: Time,
        corruption: str | Corruption = "absorbing",
        *,
        labels: Labels = None,
        lengths: Lengths = None,
        guidance: float = 1.0,
    ) -> Tensor:
        """Logits of r: (B, *shape) -> (B, *shape, K), K being that corruption's number of states."""
        given = Conditioned(self, xt, None, labels, lengths, guidance)
        p = self.corruption(corruption)
        return with_mask(given.logits([given.observe(p, given.states(xt, p), t)])[0], p)

    def compare(
        self,
        xts: Sequence[Tensor],
        t: int,
        corruptions: Sequence[str | Corruption],
        *,
        steps: int | None = SAMPLING_STEPS,
        known: Tensor | None = None,
        labels: Labels = None,
        lengths: Lengths = None,
        guidance: float = 1.0,
        **options: Any,
    ) -> Iterator[list[Frame]]:
        """`denoise` for one batch a corruption, in step, with one network call for them all."""
        if not corruptions or len(xts) != len(corruptions):
            raise ValueError("xts must hold one batch for each of one or more corruptions")
        given = Conditioned(self, xts[0], known, labels, lengths, guidance)
        columns = [self.corruption(each) for each in corruptions]
        chains = [
            given.diffusion(p).chain(given.states(xt, p), t, steps=steps, known=given.fixed, **options)
            for xt, p in zip(xts, columns, strict=True)
        ]
        return given.frames(chains)

    def denoise(
        self, xt: Tensor, t: int, corruption: str | Corruption = "absorbing", **options: Any
    ) -> Iterator[Frame]:
        """Frames from x_t down to x_0, both included. Takes the options of `sample`."""
        return (frames[0] for frames in self.compare([xt], t, [corruption], **options))

    def sample(
        self,
        count: int = 1,
        corruption: str | Corruption = "absorbing",
        *,
        seed: Seed = None,
        known: Tensor | None = None,
        lengths: Lengths = None,
        **options: Any,
    ) -> Tensor:
        """`count` new data, (count, *shape). Sample i is the same in a batch of any size.

        `known` holds clean states to keep and -1 where the model is to fill in. `lengths` default to known's, or to
        draws from the training set's. Also takes `steps`, `grid`, `labels`, `guidance` and the fields of `Sampler`.
        """
        p = self.corruption(corruption)
        shape = known.shape[-1:] if known is not None and "lengths" in self.data else self.shape
        like = torch.empty(checks.integer("count", count, 1), *shape, device=self.device)
        if "lengths" in self.data and lengths is None and known is None:
            lengths = categorical(self.data["lengths"].double(), uniform(torch.empty(count), streams(seed, "length")))
        noise = p.draw_prior(like, streams(seed, "prior"))
        frames = self.denoise(noise, p.num_steps, p, seed=seed, known=known, lengths=lengths, guesses=False, **options)
        return deque(frames, maxlen=1)[0].x

    def bits_per_dim(
        self,
        x: Tensor,
        corruption: str | Corruption = "absorbing",
        *,
        labels: Labels = None,
        lengths: Lengths = None,
        **options: Any,
    ) -> Bound:
        """The bound on a batch, given its lengths. Takes `steps`, `grid`, `draws`, `batch_size` and `seed`."""
        given = Conditioned(
            self, checks.integers("x", checks.host(x), PAD, self.num_states - 1), None, labels, lengths, 1.0
        )
        diffusion = given.diffusion(self.corruption(corruption))
        return diffusion.bound(given.x, valid=given.context.get("valid"), context=given.context, **options)

    def save(self, folder: str | os.PathLike[str], *, half: bool = False) -> None:
        """Write a checkpoint. `half` rounds the weights to float16."""
        weights = {f"network.{name}": w.half() if half else w for name, w in self.network.state_dict().items()}
        tensors = weights | {f"data.{name}": value for name, value in self.data.items()}
        checkpoint.write(Path(folder).expanduser(), self.config, {k: v.cpu().contiguous() for k, v in tensors.items()})

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload a checkpoint and return the repository's address. A card that is already there is kept."""
        from huggingface_hub import HfApi  # slow to import

        hub = HfApi(token=token)
        url = hub.create_repo(repo_id, private=private, exist_ok=True)
        keep = [checkpoint.CARD] if hub.file_exists(url.repo_id, checkpoint.CARD) else None
        with tempfile.TemporaryDirectory() as folder:
            self.save(folder)
            hub.upload_folder(repo_id=url.repo_id, folder_path=folder, ignore_patterns=keep)
        return str(url)


def pick_device(device: torch.device | str = "auto") -> torch.device:
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        chosen = best if device == "auto" else torch.device(device)
    except RuntimeError:
        raise ValueError(f"device must be auto, cpu, cuda, cuda:N or mps, got {device!r}") from None
    if chosen.type != "cpu" and (chosen.type != best.type or (chosen.index or 0) >= torch.accelerator.device_count()):
        raise ValueError(f"device {device} is not available on this machine")
    return chosen


def load(source: str | os.PathLike[str], device: torch.device | str = "auto") -> Model:
    """Open a bundled name, a folder or a Hub id. Loading is strict: every tensor must be there, and no other."""
    folder = checkpoint.locate(source)
    config, tensors = checkpoint.read(folder)
    data = {name.removeprefix("data."): tensors.pop(name) for name in list(tensors) if name.startswith("data.")}
    try:
        with torch.random.fork_rng(devices=[]):  # the weights are replaced, so leave the user's generator as it was
            model = Model(config, data)
        model.network.load_state_dict({name.removeprefix("network."): value for name, value in tensors.items()})
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{folder} does not match its config: {' '.join(str(error).split())}") from None
    return model.to(device)
