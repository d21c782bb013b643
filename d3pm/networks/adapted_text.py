"""A pretrained masked language model, adapted to be fed the evidence."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..corruptions import Corruption
from ..corruptions.jump import look_up, pick, profile
from ..corruptions.tiles import Time
from .adapted import AdaptedNetwork, PretrainedText
from .blocks import norm, zeroed

NEAR = 15  # other tokens that the evidence favours, which the input shows beside x_t
COUNTED = 8  # in nats, about how much the base raises the logit of a token that it is shown


class _Reader(nn.Module):
    """Sees x_t and the blend of its neighbours at full strength. It is silent at a mask, and at a certain token."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(2 * width + 4, hidden), zeroed(nn.Linear(hidden, width))

    def forward(self, embedded: Tensor, chances: Tensor, peak: Tensor) -> Tensor:
        trust, near = chances[..., :1], chances[..., 1:].sum(-1, keepdim=True)
        neighbours = (embedded[..., 1:, :] * chances[..., 1:, None]).sum(-2)
        odds = 8 * torch.cat([trust, near, peak, trust.sqrt()], -1)
        read = self.down(F.gelu(self.up(torch.cat([norm(embedded[..., 0, :]), norm(neighbours), odds], -1))))
        return (trust + near).sqrt() * (peak < 1) * read


class AdaptedText(AdaptedNetwork):
    """The base reads a blend of x_t's embedding and the mask's, by the chance that x_t is the clean token.

    That chance is Bayes' rule on the evidence and the data's `marginal`: a rare token is likelier to be noise. The
    base's output already counts a token that it is shown, whereas r must not, so those logits are lowered again.

    A blend says little of an unlikely token. So a small network of width `reader` adds what it makes of those.
    """

    marginal: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        marginal: Tensor,
        num_classes: int,
        base: PretrainedText,
        *,
        rank: int = 8,
        reader: int = 0,
    ) -> None:
        super().__init__()
        network, self._framing, self._mask = base.network, base.framing, base.tokenizer.mask_token_id
        self.register_buffer("marginal", marginal.float(), persistent=False)
        self.decoder = _detached_decoder(network, self._mask).requires_grad_(rank == 0)
        self.adapt(network, rank)
        width = network.get_input_embeddings().weight.shape[1]
        self.near = nn.Parameter(torch.full((width,), 0.5))
        self.trust = zeroed(nn.Linear(3, width, bias=False))
        self.classes = zeroed(nn.Embedding(num_classes + 1, width))
        self.own = zeroed(nn.Linear(self.decoder.in_features, 1))
        self.others = zeroed(nn.Linear(self.decoder.in_features, 2))
        self.bias = nn.Parameter(torch.zeros(len(marginal)))
        self.reader = _Reader(width, reader) if reader else None
        self.freeze()

    def pretrained(self) -> list[nn.Module]:
        return [self.base, self.decoder]

    def basis(self) -> Tensor:
        return self.marginal.new_empty(len(self.marginal), 0)

    def observe(self, p: Corruption, xt: Tensor, t: Time, known: Tensor | None = None) -> Tensor:
        """x_t and the NEAR others, the chance of each over that of the evidence's floor, and the evidence's peak."""
        size = len(self.marginal)
        own = xt.clamp_max(size - 1)
        if p.spiked:
            peak, floor = p.summarise(xt, t, self.basis(), floor=True).unbind(-1)
            states = own[..., None].expand(*xt.shape, 1 + NEAR)
            excess = (peak - floor) * look_up(self.marginal, own)
            chances = F.pad((excess / (excess + floor))[..., None], (0, NEAR))
        else:
            evidence, peak, floor = profile(p.log_evidence(xt, t).exp_(), xt, size).split([size, 1, 1], -1)
            excess, peak = (evidence - floor).mul_(self.marginal), peak[..., 0]
            total, first = excess.sum(-1, keepdim=True) + floor, pick(excess, own)[..., None]
            others, states = excess.scatter_(-1, own[..., None], 0).topk(NEAR)
            states, chances = torch.cat([own[..., None], states], -1), torch.cat([first, others], -1) / total
        if known is not None:
            certain = F.pad(chances.new_ones(1), (0, NEAR))
            chances, peak = certain.where(known[..., None], chances), peak.masked_fill(known, 1)
        return torch.cat([states.float(), chances, peak[..., None]], -1)

    def hidden(self, seen: Tensor, labels: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        states, chances, peak = seen.split([1 + NEAR, 1 + NEAR, 1], -1)
        table, trust = self.base.get_input_embeddings(), chances[..., :1]
        mask = table(states.new_full((1,), self._mask, dtype=torch.long))
        embedded = table(states.long())
        shown = (embedded - mask) * chances[..., None]
        x = mask + shown[..., 0, :] + self.near * shown[..., 1:, :].sum(-2)
        near = chances[..., 1:].sum(-1, keepdim=True)
        doubts = torch.cat([4 * trust * (1 - trust), trust * (1 - peak), near], -1)
        label = self.classes.weight[0] if labels is None else self.classes(labels + 1)[:, None]
        x = x + 0.1 * (self.trust(doubts) + label + (self.reader(embedded, chances, peak) if self.reader else 0))
        hidden = self._through_base(x, torch.ones_like(peak[..., 0]) if valid is None else valid).float()
        together, each = (0.2 * self.others(hidden)).split(1, -1)
        own = F.pad(trust * (0.2 * self.own(hidden) - COUNTED), (0, NEAR))
        return torch.cat([hidden, states, own + near * (together * (chances > 0) + 4 * each * chances)], -1)

    def _through_base(self, x: Tensor, valid: Tensor) -> Tensor:
        table, framing = self.base.get_input_embeddings(), self._framing
        before, after = (
            table(torch.tensor(ids, dtype=torch.long, device=x.device)).expand(len(x), -1, -1)
            for ids in (framing.before, framing.after)
        )
        order, visible, positions = framing.order(valid)
        framed = torch.cat([before, x, after], 1).take_along_dim(order[..., None], 1)
        with self.quickest() as (base, _), _attention(framed):
            return base(inputs_embeds=framed, attention_mask=visible).logits.take_along_dim(positions[..., None], 1)

    def logits(self, hidden: Tensor) -> Tensor:
        features, states, lowering = hidden.split([self.decoder.in_features, 1 + NEAR, 1 + NEAR], -1)
        bias = self.bias if self.decoder.bias is None else self.bias + self.decoder.bias
        with self.quickest() as (_, decoder):
            return (F.linear(features, decoder.weight) + bias).scatter_add_(-1, states.long(), lowering)


def _attention(x: Tensor) -> AbstractContextManager[None]:
    """On a CPU, the fused kernel's gradient in bfloat16 takes several times as long as the plain formula's."""
    return sdpa_kernel(SDPBackend.MATH) if x.is_cpu and x.requires_grad else nullcontext()


def _detached_decoder(network: nn.Module, mask: int) -> nn.Linear:
    """Takes the last, K-wide layer out of the network, so that it can be paid for at some positions only."""
    decoder, probe = network.get_output_embeddings(), torch.tensor([[mask, 0]])  # type: ignore[operator]
    name = next((name for name, layer in network.named_modules() if layer is decoder), None)
    with torch.no_grad():
        expected = network(input_ids=probe).logits
        try:
            network.set_submodule(name or "", nn.Identity())
            same = torch.allclose(decoder(network(input_ids=probe).logits), expected, atol=1e-3)
        except (AttributeError, RuntimeError, ValueError):
            same = False
    if not same:
        raise ValueError("the base's logits must be the output of one last linear layer")
    return decoder
