"""Bad arguments get an error that names them."""

import math

import pytest
import torch

import d3pm
from d3pm import schedules

P = d3pm.Uniform(4, steps=10)
X = torch.zeros(2, 3, dtype=torch.long)
LOGITS = torch.zeros(2, 3, 4)
D = d3pm.Diffusion(lambda xt, t: torch.zeros(*xt.shape, 4), P)
EYE = torch.eye(2)


class Transposed(d3pm.Dense):
    def step_matrix(self, t):
        return torch.tensor([[0.9, 0.3], [0.1, 0.7]])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("num_states", lambda: d3pm.Uniform(1)),
        ("num_states", lambda: d3pm.Uniform(0)),
        ("num_states", lambda: d3pm.Absorbing(4.0)),
        ("num_states", lambda: d3pm.Gaussian(100_000)),
        ("steps", lambda: d3pm.Gaussian(4, steps=0)),
        ("steps", lambda: d3pm.Uniform(4, [0.1], steps=2)),
        ("steps", lambda: schedules.cosine(-1)),
        ("betas", lambda: d3pm.Uniform(4, [0.1, 1.5])),
        ("betas", lambda: d3pm.Uniform(4, 100)),
        ("betas", lambda: d3pm.Uniform(4, [])),
        ("betas", lambda: d3pm.Gaussian(4, [math.nan])),
        ("betas", lambda: d3pm.Band(8, [3.0], band=2)),
        ("band", lambda: d3pm.Band(8, band=0)),
        ("state", lambda: d3pm.Absorbing(4, state=4)),
        ("mask_share", lambda: d3pm.MaskUniform(4, mask_share=2)),
        ("masked", lambda: d3pm.Bert(4, 0.9, 0.2)),
        ("prior", lambda: d3pm.Resampling([0.5, 0.6])),
        ("prior", lambda: d3pm.Matrices([EYE], [0.2, 0.3, 0.5])),
        ("matrices", lambda: d3pm.Matrices([EYE * 0.9])),
        ("matrices", lambda: d3pm.Matrices([[[1.5, -0.5], [0, 1]]])),
        ("matrices", lambda: d3pm.Matrices([EYE, torch.eye(3)])),
        ("matrices", lambda: d3pm.Matrices(torch.ones(1, 2, 4) / 4)),
        ("matrices", lambda: d3pm.Matrices(EYE)),
        ("rate", lambda: d3pm.RateMatrix(EYE)),
        ("rate", lambda: d3pm.RateMatrix([[-1, 2], [1, -1]])),
        ("rate", lambda: schedules.mutual_information(5, [0.5, 0.5], [[-1e-6, 1e-6], [1e-6, -1e-6]])),
        ("exponents", lambda: d3pm.RateMatrix([[-1, 1], [1, -1]], exponents=[2, 1])),
        ("marginal", lambda: schedules.mutual_information(5, [1, 0])),
        ("embeddings", lambda: d3pm.Neighbours(torch.zeros(4, 2))),
        ("graph", lambda: d3pm.Neighbours(graph=torch.tensor([[1], [0], [3], [2]]))),
        ("right", lambda: d3pm.LowRank(torch.ones(4, 1), right=torch.ones(1, 5) / 5)),
        ("transitions", lambda: d3pm.LowRank(torch.ones(4, 1))),
        ("parts", lambda: d3pm.Mixture([P, d3pm.Uniform(5, steps=10)])),
        ("parts", lambda: d3pm.Composition([P, d3pm.Autoregressive(4, 10)])),
        ("weights", lambda: d3pm.Mixture([P, P], [1.0])),
        ("order", lambda: d3pm.Autoregressive(4, [0, 0, 1])),
        ("x", lambda: d3pm.Autoregressive(4, 5).corrupt(X, 1)),
        ("x0", lambda: P.corrupt(X + 4, 1)),
        ("x0", lambda: P.corrupt(X - 2, 1)),
        ("x0", lambda: P.corrupt(X.float(), 1)),
        ("x0", lambda: P.kl(LOGITS, X[:1], X, 0, 1)),
        ("xt", lambda: P.evidence(X + 4, 1)),
        ("t", lambda: P.corrupt(X, 11)),
        ("t", lambda: P.corrupt(X, 0.5)),
        ("t", lambda: P.corrupt(X, torch.tensor([1, 2, 3]))),
        ("t", lambda: P.corrupt(X, torch.tensor([1, -1]))),
        ("t", lambda: D.loss(X, t=0)),
        ("s", lambda: P.matrix(3, 2)),
        ("logits", lambda: P.reverse(LOGITS[..., :3], X, 0, 1)),
        ("logits", lambda: P.step(LOGITS * math.nan, X, 0, 10)),
        ("logits", lambda: d3pm.Diffusion(lambda *_: LOGITS.mT, P).loss(X)),
        ("logits", lambda: d3pm.Diffusion(D.denoiser, d3pm.Uniform(5)).loss(X)),
        ("x0", lambda: d3pm.Diffusion(D.denoiser, d3pm.Absorbing(4)).loss(X + 3)),
        ("step_matrix", lambda: Transposed(2, 5).matrix(0, 5)),
        ("order", lambda: d3pm.Diffusion(D.denoiser, d3pm.Autoregressive(5, 2)).sample((1, 2), order="confidence")),
        ("form", lambda: d3pm.Diffusion(D.denoiser, P, "both")),
        ("ce_weight", lambda: D.loss(X, -1)),
        ("valid", lambda: D.loss(X, valid=X)),
        ("draws", lambda: D.bound(X, draws=0)),
        ("grid", lambda: D.sample((1, 2), grid=[10, 5])),
        ("grid", lambda: D.sample((1, 2), grid="spiral")),
        ("steps", lambda: D.sample((1, 2), steps=0)),
        ("seed", lambda: D.sample((1, 2), seed=[1, 2])),
        ("seed", lambda: D.sample((1, 2), seed=-1)),
        ("known", lambda: D.sample((2, 3), known=X > 0)),
        ("known", lambda: D.sample((2, 4), known=X)),
        ("temperature", lambda: D.sample((1, 2), temperature=-1)),
        ("top_p", lambda: D.sample((1, 2), top_p=0)),
        ("spread", lambda: D.sample((1, 2), spread=2)),
        ("spread is for ordered", lambda: D.sample((1, 2), spread=0.5)),
        ("banned", lambda: D.sample((1, 2), banned=[9])),
        ("banned", lambda: D.sample((1, 2), banned=range(4))),
        ("banned", lambda: d3pm.Diffusion(D.denoiser, d3pm.Absorbing(5)).sample((1, 2), banned=range(4))),
        ("order", lambda: D.sample((1, 2), order="confidence")),
    ],
)
def test_the_argument_is_named(name, call):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        call()
