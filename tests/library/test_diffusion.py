"""Loss, bound and sampler together, mostly through the ideal denoiser."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

import d3pm
from d3pm import losses, schedules
from tests.cases import KINDS, Case, assert_frequencies, close

DATA = torch.tensor([[0, 1, 2], [2, 1, 0], [3, 3, 3], [0, 0, 2]])
WEIGHTS = torch.tensor([0.5, 0.25, 0.125, 0.125], dtype=torch.float64)
ENTROPY = 1.75 / 3  # bits a position
POPULATION = DATA[[0, 0, 0, 0, 1, 1, 2, 3]]
CHAINS = {
    "uniform": lambda t: d3pm.Uniform(4, steps=t),
    "mask": lambda t: d3pm.Absorbing(5, steps=t),
    "grey": lambda t: d3pm.Absorbing(4, state=2, steps=t),
    "gaussian": lambda t: d3pm.Gaussian(4, steps=t),
    "band": lambda t: d3pm.Band(4, band=1, steps=t),
    "neighbours": lambda t: d3pm.Neighbours(graph=torch.tensor([[1], [2], [3], [2]]), steps=t),
}
forms = pytest.mark.parametrize("form", ["joint", "mixture"])


def constant(logits):
    return lambda xt, t: logits.expand(*xt.shape, -1)


def which_datum(x):
    match = (x[:, None] == DATA).all(-1)
    return torch.where(match.any(1), match.int().argmax(1), 4)


@pytest.mark.parametrize("name", CHAINS)
@forms
def test_the_ideal_sampler_reproduces_the_data(name, form):
    found = which_datum(d3pm.ideal(DATA, CHAINS[name](100), WEIGHTS, form).sample((1000, 3), seed=0))
    assert (found == 4).float().mean() < 0.04
    assert_frequencies(found[found < 4], WEIGHTS)


def exact_bound(diffusion, steps):
    """Every x_t of every datum at every step, with its probability."""
    p = diffusion.corruption
    every = torch.tensor(list(itertools.product(range(p.num_states), repeat=3)))
    x0, xt, weights = DATA.repeat_interleave(len(every), 0), every.repeat(4, 1), WEIGHTS.repeat_interleave(len(every))
    nats = WEIGHTS @ p.prior_kl(DATA).sum(1)
    for t, s in itertools.pairwise(schedules.time_grid(p, p.num_steps, steps)):
        chance = weights * p.matrix(0, t)[x0, xt].prod(1)
        a, b = x0[chance > 1e-30], xt[chance > 1e-30]
        nats += chance[chance > 1e-30] @ p.kl(diffusion.joint(diffusion.predict(b, t), b, t), a, b, s, t).sum(1)
    return float(nats) / 3 / math.log(2)


@pytest.mark.parametrize("name", CHAINS)
@forms
def test_the_ideal_bound_approaches_the_entropy_from_above(name, form):
    diffusion = d3pm.ideal(DATA, CHAINS[name](100), WEIGHTS, form)
    one, few, many = (exact_bound(diffusion, steps) for steps in (1, 10, 100))
    assert one > few > many > ENTROPY
    assert many < ENTROPY + 0.03
    for steps, exact in ((1, one), (10, few), (100, many)):
        bound = diffusion.bound(POPULATION.repeat(150, 1), steps=steps, batch_size=2000)
        assert abs(bound.total - exact) < 4 * bound.stderr < 0.1
        assert bound.total == pytest.approx(bound.prior + bound.diffusion + bound.reconstruction)


def test_the_standard_error_of_one_datum_is_that_of_repeated_runs():
    diffusion = d3pm.ideal(DATA, CHAINS["uniform"](50), WEIGHTS)
    runs = [diffusion.bound(DATA[:1], draws=2, seed=seed) for seed in range(40)]
    spread = torch.tensor([run.total for run in runs]).std()
    assert 0.6 < torch.tensor([run.stderr for run in runs]).square().mean().sqrt() / spread < 1.6


def test_a_chain_that_falls_short_is_charged_for_it():
    x0 = torch.tensor([[0, 1], [2, 3]])
    unfinished = d3pm.Diffusion(constant(torch.zeros(4)), d3pm.Absorbing(5, schedules.linear(1000))).bound(x0)
    assert unfinished.prior == unfinished.total == math.inf
    p = d3pm.Gaussian(4, schedules.linear(1000))
    assert d3pm.Diffusion(constant(torch.zeros(4)), p).bound(x0).prior == pytest.approx(2.0, abs=0.05)
    assert d3pm.Mixture([p, p]).prior_kl(x0).min() > 1


@pytest.mark.parametrize("kind", KINDS)
def test_the_mixture_form_averages_posteriors(kind):
    c = Case(kind, 7)
    r = (c.logits.softmax(-1) * (c.p.evidence(c.xt, c.t) > 0))[..., None]
    posteriors = torch.stack([c.p.posterior(torch.full_like(c.xt, k), c.xt, c.s, c.t) for k in range(c.size)], -2)
    diffusion = d3pm.Diffusion(lambda *_: c.logits, c.p, "mixture")
    close(diffusion.reverse(c.xt, c.s, c.t), (r * posteriors).sum(-2) / r.sum(-2))


@forms
@pytest.mark.parametrize("name", CHAINS)
def test_loss_bound_and_sampler_use_one_form(name, form):
    p, logits = CHAINS[name](3), torch.tensor([2.0, 0, -1, 1]).double()
    diffusion, states = d3pm.Diffusion(constant(logits), p, form), torch.arange(p.num_states)
    law, terms = p.prior, []
    for t in (3, 2, 1):
        reverse, posterior = diffusion.reverse(states, t - 1, t), p.posterior(states * 0, states, t - 1, t)
        law = law @ reverse
        terms.append(p.matrix(0, t)[0] @ (posterior.xlogy(posterior) - posterior.xlogy(reverse)).sum(1))
    assert_frequencies(diffusion.sample((1, 20_000), seed=0), law)
    x0 = torch.zeros(3, 20_000, dtype=torch.long)
    assert float(diffusion.loss(x0)) == pytest.approx(float(sum(terms)) / 3, rel=0.05)
    assert diffusion.bound(x0).total == pytest.approx(float(sum(terms)) / math.log(2), rel=0.05)


def test_the_mixture_form_copes_with_gaussian_tails_at_the_papers_size(fashion):
    p, x0 = fashion.corruption("gaussian"), torch.randint(256, (4, 200))
    logits = torch.randn(4, 200, 256, requires_grad=True)
    diffusion, t = d3pm.Diffusion(lambda *_: logits, p, "mixture"), torch.tensor([1, 2, 9, 600])
    diffusion.loss(x0, t=t).backward()
    assert logits.grad.isfinite().all()
    xt = p.corrupt(x0, t)
    q, reverse = (
        p.posterior(x0, xt, t - 1, t),
        d3pm.Diffusion(lambda *_: logits.double(), p, "mixture").reverse(xt, t - 1, t),
    )
    close(
        p.kl(diffusion.joint(logits, xt, t), x0, xt, t - 1, t), (q.xlogy(q) - q.xlogy(reverse + 1e-300)).sum(-1), 1e-6
    )
    assert list(diffusion.denoise(xt, 9, seed=0))[-1].t == 0


def test_lambda_weighs_the_cross_entropy_against_one_term():
    p, x0, logits, seen = d3pm.Uniform(6, steps=10), torch.randint(6, (4, 9)), torch.randn(4, 9, 6), []

    def spy(xt, t):
        seen.append((xt, t))
        return logits

    for weight in (0, 0.3):
        loss = d3pm.Diffusion(spy, p).loss(x0, weight)
        xt, t = seen[-1]
        close(loss, p.kl(logits, x0, xt, t - 1, t).mean() + weight * F.cross_entropy(logits.mT, x0), 1e-6)


def test_the_network_sees_only_xt_and_every_time_is_reached():
    seen = []

    def spy(xt, t):
        seen.append((xt, t))
        return torch.zeros(*xt.shape, 4)

    diffusion = d3pm.Diffusion(spy, d3pm.Absorbing(5, steps=7))
    diffusion.loss(torch.randint(4, (70, 30)))
    xt, t = seen.pop()
    assert t.bincount().tolist() == [0] + [10] * 7
    assert (xt[t == 7] == 4).all()
    diffusion.sample((1, 300))
    assert [int(t) for _, t in seen] == [7, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("name", CHAINS)
@forms
@pytest.mark.parametrize("valid", [True, False])
def test_loss_and_gradient_are_finite_at_the_edges(name, form, valid):
    logits, x0 = torch.randn(4, requires_grad=True), torch.tensor([[1], [2]])
    diffusion = d3pm.Diffusion(constant(logits), CHAINS[name](1000), form)
    loss = diffusion.loss(x0, 0.01, t=torch.tensor([1, 1000]), valid=torch.full((2, 1), valid))
    loss.backward()
    assert loss.isfinite()
    assert logits.grad.isfinite().all()
    assert (loss > 0) == valid


def test_belief_cross_entropy_is_the_kl_of_a_jump_to_zero():
    c = Case("gaussian", 0)
    nats = losses.belief_cross_entropy(c.logits, c.p.log_evidence(c.xt, c.t, torch.float64), c.x0)
    close(nats, c.p.kl(c.logits, c.x0, c.xt, 0, c.t))


def test_no_mass_leaks_in_a_large_vocabulary():
    p, logits = d3pm.Absorbing(50_258), torch.randn(1, 2, 50_258)
    logits[..., -1] = -math.inf
    reverse = p.reverse(logits, torch.tensor([[7, 50_257]]), 499, 500)[0]
    assert reverse[0].nonzero().tolist() == [[7]]
    assert reverse[1, -1] == pytest.approx(499 / 500, rel=1e-6)


# Section 4 of the paper.


def test_bert_is_one_step_whose_bound_is_the_denoising_cross_entropy():
    p, logits, x0, seen = d3pm.Bert(9), torch.randn(50, 400, 8), torch.randint(8, (50, 400)), []

    def network(xt, t):
        seen.append(xt)
        return logits

    bound = d3pm.Diffusion(network, p, "mixture").bound(x0, batch_size=50)
    assert bound.total - bound.prior == pytest.approx(float(F.cross_entropy(logits.mT, x0)) / math.log(2))
    assert (p.num_steps, len(seen)) == (1, 1)
    assert_frequencies(seen[0][x0 == 0], torch.tensor([0.85] + [0] * 7 + [0.1]) + 0.05 / 9)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_autoregression_has_the_exact_likelihood_as_its_bound(order):
    p, x0, table = d3pm.Autoregressive(4, order), torch.randint(3, (6, 4)), torch.randn(16, 12).double()

    def network(xt, t):
        return (F.one_hot(xt, 4).flatten(1).double() @ table).view(-1, 4, 3)

    nats, x = 0, torch.full_like(x0, 3)
    for position in order:
        nats += F.cross_entropy(network(x, None)[:, position], x0[:, position])
        x[:, position] = x0[:, position]
    diffusion = d3pm.Diffusion(network, p)
    assert diffusion.bound(x0).total == pytest.approx(float(nats) / 4 / math.log(2), rel=1e-9)
    frames = list(diffusion.denoise(torch.full((1, 4), 3), 4))
    assert [int((a.x != b.x).nonzero()[0, 1]) for a, b in itertools.pairwise(frames)] == order
    assert p.matrix(0, 1)[:, 0, 3].tolist() == [float(i == order[-1]) for i in range(4)]


def test_absorbing_diffusion_is_a_masked_language_model_weighted_by_one_over_t():
    p, x0, t = d3pm.Absorbing(9, steps=20), torch.randint(8, (20, 30)), torch.arange(1, 21)
    logits, xt = torch.randn(20, 30, 8).double(), p.corrupt(x0, t)
    kl = p.kl(F.pad(logits, (0, 1), value=-math.inf), x0, xt, t - 1, t)
    close(kl, F.cross_entropy(logits.mT, x0, reduction="none") * (xt == 8) / t[:, None])
