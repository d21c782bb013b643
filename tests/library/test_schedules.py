import math
import subprocess
import sys

import pytest
import torch

import d3pm
from d3pm import schedules
from d3pm.corruptions import graph, products
from tests.cases import close, stochastic

DEFAULTS = {
    "uniform": lambda k, t: d3pm.Uniform(k, steps=t),
    "absorbing": lambda k, t: d3pm.Absorbing(k, steps=t),
    "mask_uniform": lambda k, t: d3pm.MaskUniform(k, steps=t),
    "gaussian": lambda k, t: d3pm.Gaussian(k, steps=t),
    "banded_gaussian": lambda k, t: d3pm.Gaussian(k, band=1, steps=t),
    "band": lambda k, t: d3pm.Band(k, band=2, steps=t),
    "rate": lambda k, t: d3pm.RateMatrix(stochastic(k, k) - torch.eye(k), steps=t),
    "neighbours": lambda k, t: d3pm.Neighbours(torch.randn(k, 4), steps=t),
    "low_rank": lambda k, t: d3pm.LowRank(stochastic(k, k, sparse=True), steps=t),
    "factored": lambda k, t: d3pm.LowRank(stochastic(k, 3, sparse=True), right=stochastic(3, k, sparse=True), steps=t),
    "mixture": lambda k, t: d3pm.Mixture([d3pm.Gaussian(k, steps=t), d3pm.Absorbing(k, steps=t)]),
    "composition": lambda k, t: d3pm.Composition([d3pm.Band(k, band=1, steps=t), d3pm.Gaussian(k, steps=t)]),
}


def prior_bits(p):
    return p.prior_kl(torch.arange(p.num_states)).max() / math.log(2)


@pytest.mark.parametrize("kind", DEFAULTS)
@pytest.mark.parametrize(("size", "steps"), [(2, 1), (2, 1000), (4, 2), (8, 50), (16, 7), (27, 300), (100, 10)])
def test_default_schedules_reach_the_prior(kind, size, steps):
    p = DEFAULTS[kind](size, steps)
    assert p.num_steps == steps
    assert prior_bits(p) < 1e-3
    close(p.matrix(0, steps - 1) @ p.matrix(steps - 1, steps), p.matrix(0, steps))


def test_uniform_reaches_the_prior_with_a_huge_vocabulary():
    assert prior_bits(d3pm.Uniform(50_258, steps=1)) < 1e-3


def test_defaults_at_the_papers_size_are_the_papers():
    close(d3pm.Gaussian(256).betas, schedules.linear(1000, 1e-4, 0.02))
    close(d3pm.Uniform(256).betas, schedules.cosine(1000))
    close(d3pm.Absorbing(256).betas, schedules.inverse(1000))


@pytest.mark.parametrize(("size", "steps"), [(8, 1000), (4, 1000), (256, 100), (8, 50)])
def test_gaussian_is_scaled_where_that_is_enough(size, steps):
    scaled = d3pm.Gaussian(size, steps=steps).betas
    assert prior_bits(d3pm.Gaussian(size, schedules.linear(steps))) > 0.2
    assert prior_bits(d3pm.Gaussian(size, scaled)) < 1e-3  # a user's betas get no last step to the prior


def test_squared_cosine():
    close((1 - schedules.cosine(50, squared=True))[:-1], (1 - schedules.cosine(50))[:-1] ** 2)


@pytest.mark.parametrize("size", [5, 256])
def test_mutual_information_falls_in_a_straight_line(size):
    source, rate = stochastic(size), 0.3 * (stochastic(size, size, sparse=True) - torch.eye(size))
    t = torch.arange(0, 101, 10)
    for p in (
        d3pm.Uniform(size, schedules.mutual_information(100, source)),
        d3pm.RateMatrix(rate, schedules.mutual_information(100, source, rate)),
        d3pm.RateMatrix(rate * 1e-4, marginal=source, steps=100),
    ):
        bits = p.information(t, source)
        close(bits / bits[0], 1 - t / 100, 1e-4)


def test_mutual_information_with_a_mask_is_the_inverse_schedule():
    rate = torch.eye(5)[[4] * 5] - torch.eye(5)
    close(schedules.mutual_information(20, [0.1, 0.2, 0.3, 0.4, 0], rate), schedules.inverse(20), 1e-4)


def test_sampled_rows_give_nearly_the_exact_schedule():
    embeddings, source = torch.randn(1100, 8), 1 / torch.arange(1.0, 1101)
    source /= source.sum()
    p = d3pm.Neighbours(embeddings, marginal=source, steps=10)
    assert p.num_states > graph.DENSE_UP_TO
    values, vectors = torch.linalg.eigh(p.rate.to_dense())
    for t in (2, 5, 9):
        joint = source[:, None] * ((vectors * (p.exponents[t] * values).exp()) @ vectors.T).clamp_min(0)
        left = (joint.xlogy(joint) - joint.xlogy(source[:, None] * joint.sum(0) + 1e-300)).sum()
        assert left / torch.special.entr(source).sum() == pytest.approx(1 - t / 10, abs=0.02)
    assert prior_bits(p) < 1e-3


@pytest.mark.parametrize("c", [0, 1e-6, 3, 40, 70, 5000])
def test_sparse_rows_are_those_of_the_matrix_exponential(c, monkeypatch):
    monkeypatch.setattr(graph, "DENSE_UP_TO", 0)
    p = d3pm.Neighbours(torch.randn(90, 2), exponents=[c])
    close(p.matrix(0, 1), torch.linalg.matrix_exp(c * p.rate.to_dense()), 1e-11)


def test_k_is_raised_until_the_graph_connects():
    clusters = torch.cat([torch.randn(6, 2) * 0.01 + centre for centre in torch.eye(2)])
    assert d3pm.nearest_neighbours(clusters, k=2).shape == (12, 6)


@pytest.mark.parametrize("grid", schedules.SPACINGS)
@pytest.mark.parametrize(("t", "steps"), [(1000, 50), (1000, 1), (1000, 999), (7, 50), (30, None), (0, 5)])
def test_time_grids_fall_strictly_with_the_steps_asked_for(grid, t, steps):
    times = schedules.time_grid(d3pm.Uniform(4), t, steps, grid)
    assert (times[0], times[-1], len(times) - 1) == (t, 0, min(t, steps or t))
    assert times == sorted(set(times), reverse=True)


def test_the_table_cache_is_bounded_and_drops_what_was_used_least_lately():
    cache, built = products.Cache(25_000), []
    for key in "abacab":
        cache.get(key, lambda key=key: built.append(key) or torch.zeros(2500))
    assert built == list("abcb")
    assert len(cache.get("huge", lambda: torch.zeros(10_000))) == 10_000
    assert set(cache.tables) == {"a", "b"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_large_vocabularies_take_a_few_times_the_memory_of_their_logits():
    code = """
import resource, torch, d3pm
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
logits, x0 = torch.randn(4, 128, 50_258, requires_grad=True), torch.randint(50_257, (4, 128))
before = peak()
for p in (d3pm.Uniform(50_258), d3pm.Absorbing(50_258)):
    logits.grad = None
    d3pm.Diffusion(lambda *_: logits, p).loss(x0).backward()
    p.step(logits, p.corrupt(x0, 1000), 0, 1000)
print((peak() - before) / logits.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", code])) < 3.5
