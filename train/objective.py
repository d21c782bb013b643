"""The loss on one batch, in nats a position."""

import math

import torch
from torch import Tensor, nn

import d3pm
from d3pm import losses
from d3pm.corruptions.tiles import spread
from d3pm.networks import EvidenceNetwork

from .noise import Noises, clean_regions
from .recipe import Recipe


class Objective(nn.Module):
    """Every use of the weights is inside `forward`, where several processes can share their gradients."""

    def __init__(self, model: d3pm.Model, recipe: Recipe, compiled: bool = False) -> None:
        super().__init__()
        self.model, self.network, self.recipe = model, model.network, recipe
        self.noises = Noises(model, recipe)
        if not isinstance(self.network, EvidenceNetwork) and (recipe.loss != "hybrid" or len(model.corruptions) > 1):
            raise ValueError(f"The {model.config.architecture} network needs loss=hybrid and a single corruption.")
        # Text batches differ in length, and the compiler would redo a convolution's gradient for each.
        ragged = "lengths" in model.data
        self._hidden = torch.compile(self.network.hidden) if compiled and not ragged else self.network.hidden
        self._score = torch.compile(self._cross_entropy, dynamic=ragged) if compiled else self._cross_entropy

    def forward(self, x: Tensor, labels: Tensor | None) -> Tensor:
        valid, x0 = x >= 0, x.clamp_min(0)
        if labels is not None:
            labels = labels.to(x.device).masked_fill(
                (torch.rand(len(x)) < self.recipe.unlabelled_share).to(x.device), -1
            )
        if self.recipe.flip and x.ndim > 2:
            x0 = x0.where(spread(torch.rand(len(x)) < 0.5, x).to(x.device), x0.flip(2))
        return (self._hybrid if self.recipe.loss == "hybrid" else self._belief)(x0, labels, valid)

    def _hybrid(self, x0: Tensor, labels: Tensor | None, valid: Tensor) -> Tensor:
        p, network = self.model.corruption(self.noises.names(1)[0]), self.network
        diffusion = d3pm.Diffusion(
            lambda xt, t: network.logits(self._hidden(network.observe(p, xt, t), labels, valid)), p
        )
        return diffusion.loss(x0, self.recipe.ce_weight, valid=valid)

    def _belief(self, x0: Tensor, labels: Tensor | None, valid: Tensor) -> Tensor:
        """Each row is scored at a sample of the positions that its evidence leaves in doubt, weighted to match all."""
        assert isinstance(self.network, EvidenceNetwork)
        count = math.ceil(self.recipe.scored * x0[0].numel())
        parts = [each.chunk(self.recipe.groups) for each in (x0, valid, clean_regions(x0, self.recipe.clean_share))]
        groups = []
        for name, part, inside, clean in zip(self.noises.names(len(parts[0])), *parts, strict=True):
            noise = self.noises.draw(name, len(part))
            p, xt = noise.corruption, noise.corruption.corrupt(part, noise.t)
            seen = self.network.observe(p, part.where(clean, xt), noise.t, clean)
            doubt = (inside & ~self.network.certain(seen)).flatten(1)
            places = (torch.rand(doubt.shape, device=x0.device) + 2 * doubt).topk(count, sorted=False).indices
            weight = (noise.lost + 0.02).pow(-self.recipe.tilt).to(x0.device) * (doubt.sum(1) / count).clamp_min(1)
            log_evidence = p.log_evidence(xt.flatten(1).gather(1, places), noise.t)[..., : self.model.num_states]
            groups.append((seen, places, log_evidence, weight[:, None] * doubt.gather(1, places)))
        seen, places, log_evidence, weight = map(torch.cat, zip(*groups, strict=True))
        hidden = self._hidden(seen, labels, valid).flatten(1, -2).take_along_dim(places[..., None], 1)
        nats = self._score(hidden, log_evidence, x0.flatten(1).gather(1, places))
        return (nats * weight).masked_fill(weight == 0, 0).sum() / valid.sum()

    def _cross_entropy(self, hidden: Tensor, log_evidence: Tensor, x0: Tensor) -> Tensor:
        return losses.belief_cross_entropy(self.network.logits(hidden), log_evidence, x0)
