"""What the networks that adapt a pretrained one have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from ..devices import has_bfloat16
from .base import EvidenceNetwork
from .merged import merged

LARGE = 10**7  # parameters in a base, below which bfloat16 saves nothing


@dataclass(frozen=True)
class Framing:
    """The special tokens that a masked language model wants around each row."""

    before: list[int]
    after: list[int]
    max_length: int  # between them

    @classmethod
    def of(cls, tokenizer: Any, config: Any) -> Self:
        framed = tokenizer(tokenizer.mask_token)["input_ids"]
        middle = framed.index(tokenizer.mask_token_id)
        longest = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 10**9))
        return cls(framed[:middle], framed[middle + 1 :], longest - len(framed) + 1)

    def order(self, valid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For framed rows: the order that puts padding last, what is visible in it, and where each position went."""
        visible = nn.functional.pad(valid.long(), (len(self.before), len(self.after)), value=1)
        order = visible.argsort(dim=1, descending=True, stable=True)
        return order, visible.gather(1, order), order.argsort(1)[:, len(self.before) :][:, : valid.shape[1]]


class PretrainedText(NamedTuple):
    network: Any
    tokenizer: Any
    framing: Framing


class PretrainedUNet(NamedTuple):
    network: Any
    alphas_cumprod: Tensor
    prediction_type: str


class AdaptedNetwork(EvidenceNetwork):
    """It holds a pretrained `base`, and is made with that as its last positional argument."""

    base: Any
    mixed: bool | None = None  # whether to work in bfloat16; None is where the base is large and the device has it
    _merged: tuple[object, list[nn.Module]] = (None, [])  # the weights' versions, and the copies made from them

    def adapt(self, base: nn.Module, rank: int) -> None:
        """Train LoRA of this rank on the base's layers, and its norms. Rank 0 trains all of it instead."""
        self.base, self._whole = base, rank == 0
        self._large = sum(weight.numel() for weight in base.parameters()) >= LARGE
        if self._whole:
            return
        from peft import LoraConfig, inject_adapter_in_model
        from peft.tuners.lora import LoraLayer

        layers = [name for name, layer in base.named_modules() if self.takes_lora(name, layer)]
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers), base)
        for layer in base.modules():
            if isinstance(layer, LoraLayer):
                layer.cast_input_dtype_enabled = False  # to float32, from which autocast would only cast it back
            if isinstance(layer, nn.LayerNorm | nn.GroupNorm):
                layer.requires_grad_()

    def takes_lora(self, name: str, layer: nn.Module) -> bool:
        return isinstance(layer, nn.Linear | nn.Conv2d)

    def freeze(self) -> None:
        """Call last: whatever does not train now is the base's own, and is never saved."""
        self.borrowed = frozenset(name for name, weight in self.named_parameters() if not weight.requires_grad)
        self._trained = list(self.weights().values())

    def pretrained(self) -> list[nn.Module]:
        """The parts that do most of the work."""
        return [self.base]

    def in_bfloat16(self) -> bool:
        return self._large and has_bfloat16(self._trained[0].device) if self.mixed is None else self.mixed

    @contextmanager
    def quickest(self) -> Iterator[list[Any]]:
        """The `pretrained` parts. Where no gradient is needed, `merged` copies of them, which follow any training."""
        if self.training or torch.is_grad_enabled() or not self.in_bfloat16():
            self._merged = (None, [])  # a fused optimiser changes weights without raising their versions
            yield self.pretrained()
            return
        device = self._trained[0].device
        versions = (device, sum(weight._version for weight in self._trained))
        if self._merged[0] != versions:
            self._merged = (versions, [merged(part) for part in self.pretrained()])
        with torch.autocast(device.type, torch.bfloat16):
            yield self._merged[1]

    def parameter_groups(self) -> dict[str, list[Tensor]]:
        """The `adapter`, or else the whole `base`; and the `new` layers around it."""
        inside = [weight for name, weight in self.weights().items() if name.startswith(("base.", "decoder."))]
        new = [weight for name, weight in self.weights().items() if not name.startswith(("base.", "decoder."))]
        return {"base" if self._whole else "adapter": inside, "new": new}
