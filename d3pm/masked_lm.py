"""A masked language model from the Hub as an absorbing denoiser (section 4). Needs the `transformers` extra."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from . import checks
from .corruptions import Absorbing
from .diffusion import Diffusion
from .model import pick_device
from .sampling import unless_repeated


class MaskedLM(nn.Module):
    """States are the tokenizer's ids, without the special tokens around a sentence. Rows have one length."""

    def __init__(self, name: str, *, steps: int = 1000, device: torch.device | str = "auto") -> None:
        super().__init__()
        try:
            from transformers import AutoModelForMaskedLM, AutoTokenizer
        except ImportError:
            raise ImportError('MaskedLM needs transformers. In the clone, run: pip install ".[transformers]"') from None
        self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self.mask = self.tokenizer.mask_token_id
        if self.mask is None:
            raise ValueError(f"{name} has no mask token")
        self.network = AutoModelForMaskedLM.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
        self.to(pick_device(device))
        size = self.network.config.vocab_size
        wrapped = self.tokenizer(self.tokenizer.mask_token)["input_ids"]
        self._before, self._after = wrapped[: wrapped.index(self.mask)], wrapped[wrapped.index(self.mask) + 1 :]
        longest = min(self.tokenizer.model_max_length, getattr(self.network.config, "max_position_embeddings", 10**9))
        self.max_length = longest - len(wrapped) + 1
        # Text never holds these, so they get no mass. It may hold the unknown token, which `fill` bans.
        unknown = self.tokenizer.unk_token_id
        self._never = sorted({*self.tokenizer.all_special_ids, *range(len(self.tokenizer), size)} - {unknown})
        self._unknown = [] if unknown is None else [unknown]
        self.diffusion = Diffusion(self, Absorbing(size, state=self.mask, steps=steps))

    def forward(self, xt: Tensor, t: Tensor) -> Tensor:
        checks.integer("the number of tokens", xt.shape[1], 1, self.max_length)
        before, after = (xt.new_tensor(ids).expand(len(xt), -1) for ids in (self._before, self._after))
        logits = self.network(input_ids=torch.cat([before, xt, after], 1)).logits
        return logits.narrow(1, before.shape[1], xt.shape[1]).index_fill(-1, xt.new_tensor(self._never), -math.inf)

    def encode(self, text: str) -> Tensor:
        """Token ids. The tokenizer's mask token, such as [MASK], becomes the absorbing state."""
        ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        return torch.tensor(ids, dtype=torch.long, device=self.network.device)

    def decode(self, x: Tensor) -> str:
        return str(self.tokenizer.decode(x.tolist()))

    @torch.no_grad()
    def fill(self, text: str, **options: Any) -> str:
        """Fill in every mask token, with one network call for each step that reveals some. Options: as `denoise`."""
        xt, p = self.encode(text)[None], self.diffusion.corruption
        options |= {"banned": [*options.get("banned", ()), *self._unknown], "guesses": False}
        known = xt.masked_fill(xt == self.mask, -1)
        chain = self.diffusion.chain(xt, p.num_steps, known=known, **options)
        predict = unless_repeated(lambda x: self.diffusion.predict(x, chain.t))
        while not chain.done and (self.mask in chain.x or options.get("correctors")):
            chain.advance(None if chain.idle else chain.chosen(predict(chain.x)))
        return self.decode(chain.x[0])
