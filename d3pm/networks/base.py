"""What every evidence-fed denoiser offers."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from ..corruptions import Corruption
from ..corruptions.tiles import Time


class EvidenceNetwork(nn.Module, ABC):
    """Predicts r from the evidence alone. It never sees x_t, t or the corruption, so one network serves them all."""

    def observe(self, p: Corruption, xt: Tensor, t: Time, known: Tensor | None = None) -> Tensor:
        """The network's input: (B, *shape) -> (B, *shape, F). A `known` position is one at time 0."""
        basis = self.basis()
        seen = p.summarise(xt, t, basis)
        return seen if known is None else p.summarise(xt, 0, basis).where(known[..., None], seen)

    @abstractmethod
    def basis(self) -> Tensor:
        """(K, F - 1): what the normalised evidence is projected on."""

    @abstractmethod
    def forward(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        """Logits of r over the clean states, (B, *shape, K). A label of -1 is none; `valid` is False at padding."""
