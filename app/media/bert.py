"""DistilBERT as one of the page's text models. It is downloaded when a visitor first chooses it."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

import d3pm
from d3pm.corruptions.base import flat
from d3pm.sampling import lockstep

from .base import Unsuited
from .text import Text

NAME, REPO = "distilbert", "distilbert/distilbert-base-uncased"
MAX_LENGTH = 48  # its logits are 30,522 wide


def installed() -> bool:
    return find_spec("transformers") is not None


class WordPieces:
    """As much of a text codec as the page needs."""

    max_length, unit = MAX_LENGTH, "token"

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self._lock = tokenizer, threading.Lock()
        pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
        self.spellings = [(piece[2:] if piece.startswith("##") else f" {piece}").encode() for piece in pieces]
        self.spellings[tokenizer.mask_token_id] = b" _"

    def clean(self, text: str) -> str:
        return text

    def tokens(self, text: str) -> list[int]:
        """A typed [MASK] is text like any other."""
        with self._lock:  # a call changes the tokenizer's settings
            return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]


class Bert(Text):
    def __init__(self, network: d3pm.MaskedLM) -> None:
        self.name, self.network, self.codec, self.mask = NAME, network, WordPieces(network.tokenizer), network.mask
        self.num_states, self.ordered = network.diffusion.corruption.num_states, False
        self.marginal = flat(self.num_states)

    def usual(self, kind: str) -> tuple[str, d3pm.Corruption]:
        if kind != "absorbing":
            raise Unsuited("DistilBERT was trained to fill in masks, so it is a denoiser for absorbing noise only.")
        return kind, self.network.diffusion.corruption

    def require_any_noise(self) -> None:
        """It is never told t, so any schedule of masking will do."""

    def _diffusion(self, p: d3pm.Corruption) -> d3pm.Diffusion:
        return d3pm.Diffusion(self.network, p, "joint" if p.prior.max() == 1 else "mixture")

    def reverse(
        self, xts: Sequence[Tensor], times: Sequence[Sequence[int]], chains: Sequence[d3pm.Corruption], **options: Any
    ) -> Iterator[list[d3pm.Frame]]:
        options["banned"] = [self.codec.tokenizer.unk_token_id]
        runs = [
            self._diffusion(p).chain(
                xt.to(self.network.network.device), grid[0], grid=list(dict.fromkeys(grid)), **options
            )
            for xt, grid, p in zip(xts, times, chains, strict=True)
        ]
        return lockstep(runs, lambda due: [c.chosen(c.diffusion.predict(c.x, c.t)) for c in due], times)

    @torch.no_grad()
    def logits(self, xt: Tensor, t: int, p: d3pm.Corruption) -> Tensor:
        d3pm.checks.integers("x", xt, 0, self.num_states - 1)
        d3pm.checks.integer("the number of tokens", xt.shape[1], 1, MAX_LENGTH)
        return self._diffusion(p).predict(xt.to(self.network.network.device), t).cpu()

    def bound(self, x: Tensor, p: d3pm.Corruption, draws: int) -> d3pm.Bound:
        return self._diffusion(p).bound(x.to(self.network.network.device), draws=draws, batch_size=4)

    def _embeddings(self) -> Tensor:
        return self.network.network.get_input_embeddings().weight


class Download:
    """One download for all visitors. One that failed is tried again by the next who asks."""

    def __init__(self, device: str) -> None:
        self.device, self.bars = device, list[Any]()
        self._future: Future[Bert] | None = None
        self._lock = threading.Lock()

    def _load(self) -> Bert:
        from huggingface_hub import hf_hub_download

        from d3pm import hub

        bars = self.bars = []

        class Counted(tqdm):
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(total=options.get("total"), initial=options.get("initial", 0))
                bars.append(self)

        with hub.explaining("DistilBERT could not be downloaded"):
            hf_hub_download(REPO, "model.safetensors", tqdm_class=Counted)
        return Bert(d3pm.MaskedLM(REPO, device=self.device))

    def _started(self) -> Future[Bert]:
        with self._lock:
            if self._future is None or (self._future.done() and self._future.exception()):
                self._future = ThreadPoolExecutor(1).submit(self._load)
            return self._future

    def progress(self) -> Iterator[str]:
        """News a few times a second, until it is ready."""
        future = self._started()
        while wait([future], 0.25).not_done:
            bar = next((bar for bar in self.bars if bar.total and bar.n < bar.total), None)
            yield f"Downloading DistilBERT: {bar.n >> 20} of {bar.total >> 20} MB" if bar else "Loading DistilBERT…"
        if isinstance(error := future.exception(), OSError):
            raise ValueError(str(error).splitlines()[0])

    def result(self) -> Bert:
        return self._started().result()
