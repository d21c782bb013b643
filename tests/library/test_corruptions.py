"""Properties of every kind of corruption, over random K, T, s and t, against the textbook maths."""

import itertools
import math

import pytest
import torch

import d3pm
from d3pm import kernels
from d3pm.corruptions import graph, resampling, tiles
from d3pm.draws import Drawn
from tests.cases import KINDS, Case, assert_frequencies, close

every_kind = pytest.mark.parametrize("kind", KINDS)
seeds = pytest.mark.parametrize("seed", range(6))


def check_against_textbook(c):
    p, book = c.p, c.book
    close(p.matrix(c.s, c.t), book.between(c.s, c.t))
    close(p.evidence(c.xt, c.t), book.one_hot(c.xt) @ book.cumulative[c.t].mT)
    close(p.log_evidence(c.xt, c.t).exp(), p.evidence(c.xt, c.t), 1e-6)
    close(p.posterior(c.x0, c.xt, c.s, c.t), book.posterior(c.x0, c.xt, c.s, c.t))
    close(p.reverse(c.logits, c.xt, c.s, c.t), book.joint(c.logits.softmax(-1), c.xt, c.s, c.t))
    weights = c.logits.softmax(-1) * p.evidence(c.xt, c.t)
    close(p.belief(c.logits, c.xt, c.t), weights / weights.sum(-1, keepdim=True))
    upstream = torch.randn(c.x0.shape).double()
    expected = book.kl(c.logits.requires_grad_(), c.x0, c.xt, c.s, c.t)
    (gradient,) = torch.autograd.grad(expected, c.logits, upstream)
    for dtype, tolerance in ((torch.float64, 1e-9), (torch.float32, 2e-5)):
        kl = p.kl(c.logits.to(dtype), c.x0, c.xt, c.s, c.t)
        assert kl.dtype == dtype
        close(kl, expected, tolerance)
        for _ in range(2):  # the first pass uses up the gradient that was kept
            close(torch.autograd.grad(kl, c.logits, upstream.to(dtype), retain_graph=True)[0], gradient, tolerance)
    close(p.kl(c.logits.detach(), c.x0, c.xt, c.s, c.t), expected)


@every_kind
@seeds
def test_matches_the_textbook(kind, seed):
    check_against_textbook(Case(kind, seed))


@every_kind
@pytest.mark.parametrize("room", [1, 100, 1000])
def test_tiling_changes_nothing(kind, room, monkeypatch):
    monkeypatch.setattr(tiles, "CPU_TILE", room)
    check_against_textbook(Case(kind, room))


@pytest.mark.parametrize("t", [300, 301, 450, 1000])
def test_the_few_modes_of_late_gaussian_noise_give_the_whole_matrixs_loss(t):
    p, x0 = d3pm.Gaussian(256), torch.randint(256, (2, 200))
    assert p._modes[0] == 300
    xt, logits = p.corrupt(x0, t), (torch.tensor([1, 20.0]).view(2, 1, 1) * torch.randn(2, 200, 256)).requires_grad_()
    found, exact = (p.kl(logits.to(dtype), x0, xt, t - 1, t) for dtype in (torch.float32, torch.float64))
    close(found, exact, 2e-6)
    close(*(torch.autograd.grad(each.sum(), logits)[0] for each in (found, exact)), 2e-6)
    assert d3pm.Band(128, [0.1] * 20, band=2)._modes[1] is None


@pytest.mark.parametrize("threads", [1, 3])
def test_the_quicker_kernels_give_what_torch_does(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    x = torch.rand(3, 5, 70).round(decimals=1)  # with ties and zeros
    for each in (x, x.transpose(0, 1), x[:0], x[0, 0]):
        torch.testing.assert_close(kernels.log_(each.clone()), each.log())
        torch.testing.assert_close(kernels.softmax_(each.clone()), each.softmax(-1))
        torch.testing.assert_close(kernels.mode(each), tuple(each.max(-1)))


@seeds
def test_sparse_neighbours_match_the_textbook(seed, monkeypatch):
    monkeypatch.setattr(graph, "DENSE_UP_TO", 0)
    check_against_textbook(Case("neighbours", seed))


@every_kind
def test_posterior_is_bayes_rule_over_whole_paths(kind):
    c = next(c for seed in range(200) if (c := Case(kind, seed)).size == 3 and c.steps >= 4)
    joint = torch.zeros(3, 3, 3).double()  # x_0, x_2, x_4
    for path in itertools.product(range(3), repeat=5):
        joint[path[::2]] += math.prod(c.book.steps[i, path[i], path[i + 1]] for i in range(4))
    x0, xt = torch.cartesian_prod(torch.arange(3), torch.arange(3)).T
    expected = joint[x0, :, xt]
    close(c.p.posterior(x0, xt, 2, 4), (expected / expected.sum(1, keepdim=True)).nan_to_num(0))


@every_kind
@pytest.mark.parametrize("seed", range(3))
def test_draws_have_the_stated_frequencies(kind, seed):
    c, n = Case(kind, seed + 10, rows=3, width=1), 8000
    p, x0, xt = c.p, c.x0.expand(-1, n), c.xt.expand(-1, n)
    stepped = p.step(c.logits.float().expand(-1, n, -1), xt, c.s, c.t)
    bridged, onward = p.bridge(x0, xt, c.s, c.t), p.advance(p.corrupt(x0, c.s), c.s, c.t)
    for row in range(3):
        assert_frequencies(stepped[row], p.reverse(c.logits, c.xt, c.s, c.t)[row, 0])
        assert_frequencies(bridged[row], p.posterior(c.x0, c.xt, c.s, c.t)[row, 0])
        assert_frequencies(onward[row], c.book.cumulative[c.t[row], c.x0[row, 0]])
    assert_frequencies(p.draw_prior(x0), p.prior)


@every_kind
def test_a_trajectory_has_the_chains_joint_law(kind, monkeypatch):
    monkeypatch.setattr(resampling, "RUN", 3)
    c = Case(kind, 7)
    x0, s, t = c.x0[:1, :1], c.steps // 2, c.steps
    start, before, again, after = c.p.trajectory(x0.expand(2, 10_000), [0, s, s, t], d3pm.Streams(0))
    assert (start == x0).all()
    assert torch.equal(before, again)
    law = c.p.matrix(0, s)[int(x0), :, None] * c.p.matrix(s, t)
    assert_frequencies(before * c.size + after, law.flatten())
    with pytest.raises(ValueError, match="later"):
        list(c.p.trajectory(c.x0, [t, 0]))


@pytest.mark.parametrize("kind", ["uniform", "absorbing", "mask_uniform", "resampling"])
@pytest.mark.parametrize("seed", range(4))
def test_a_settled_position_stays_whatever_its_origin(kind, seed):
    c = Case(kind, seed, width=200)
    c.p, c.s, c.t = d3pm.Resampling(c.p.prior, steps=9), torch.tensor([1, 2, 4, 6, 7]), torch.tensor([2, 5, 5, 7, 8])
    c.xt, u = c.p.corrupt(c.x0, c.t), 1 - torch.rand(c.xt.shape).double()
    settled = ~c.p.unsettled(c.xt, c.s, c.t, u)
    assert 100 < settled.sum() < settled.numel() - 100
    for origin in range(c.size):
        assert torch.equal(c.p.bridge(torch.full_like(c.xt, origin), c.xt, c.s, c.t, Drawn(u))[settled], c.xt[settled])


@every_kind
def test_no_position_is_settled_in_the_last_step_if_noise_can_have_put_it_there(kind):
    c = Case(kind, 0, width=50)
    moved = c.xt != c.x0
    assert moved.any()
    assert c.p.unsettled(c.xt, 0, c.t, 1 - torch.rand(c.xt.shape).double())[moved].all()


def test_a_bridge_between_far_states_is_exact():
    p = d3pm.Gaussian(256)
    x0, xt = torch.zeros(1, 4000).long(), torch.full((1, 4000), 60)
    assert p.matrix(0, 4)[0, 60] < 1e-40
    assert_frequencies(p.bridge(x0, xt, 2, 4), p.posterior(x0, xt, 2, 4)[0, 0])


@every_kind
def test_times_may_be_ints_or_differ_by_position(kind):
    c = Case(kind, 3, rows=12, width=1)
    by_row = c.p.kl(c.logits, c.x0, c.xt, c.s, c.t).flatten()
    x0, xt, s, t = (each.reshape(2, 3, 2) for each in (c.x0, c.xt, c.s, c.t))
    close(c.p.kl(c.logits.view(2, 3, 2, -1), x0, xt, s, t).flatten(), by_row)
    close(c.p.kl(c.logits[:1], c.x0[:1], c.xt[:1], int(c.s[0]), int(c.t[0]))[0], by_row[:1])


@every_kind
def test_a_position_at_time_zero_is_left_alone(kind):
    c = Case(kind, 1)
    assert torch.equal(c.p.corrupt(c.x0, 0), c.x0)
    assert torch.equal(c.p.step(c.logits, c.x0, 0, 0), c.x0)
    close(c.p.kl(c.logits, c.x0, c.x0, 0, 0), torch.zeros(c.x0.shape))


@every_kind
@seeds
def test_summary_prior_term_and_information(kind, seed):
    c = Case(kind, seed)
    basis = torch.randn(c.size, 4).double()
    w = c.p.evidence(c.xt, c.t)
    w = w / w.sum(-1, keepdim=True)
    close(c.p.summarise(c.xt, c.t, basis), torch.cat([w @ basis, w.amax(-1, keepdim=True)], -1))
    last = c.book.cumulative[-1]
    expected = (last.xlogy(last) - last.xlogy(c.p.prior)).sum(1)
    close(c.p.prior_kl(c.x0), expected[c.x0])
    source = torch.rand(c.size).double().softmax(0)
    joint = source[:, None] * c.book.cumulative[c.t]
    nats = (joint.xlogy(joint) - joint.xlogy(source[:, None] * joint.sum(1, keepdim=True))).sum((1, 2))
    close(c.p.information(c.t, source), nats / math.log(2))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("matrices", "mixture", "composition")])
def test_prior_is_stationary(kind):
    c = Case(kind, 2)
    close(c.p.prior @ c.book.cumulative[-1], c.p.prior)


@every_kind
@pytest.mark.parametrize("scale", [10, 30])
def test_confident_and_wrong_logits_stay_exact_in_float32(kind, scale):
    c = Case(kind, 4)
    logits = (scale * c.logits).float().requires_grad_()
    kl = c.p.kl(logits, c.x0, c.xt, c.s, c.t)
    close(kl, c.book.kl(logits.double(), c.x0, c.xt, c.s, c.t), 1e-4)
    assert torch.autograd.grad(kl.sum(), logits)[0].isfinite().all()


@every_kind
def test_a_certain_model_pays_nothing_and_an_impossible_one_pays_infinity(kind):
    c = Case(kind, 5)
    certain = c.book.one_hot(c.x0).log().requires_grad_()
    kl = c.p.kl(certain, c.x0, c.xt, c.s, c.t)
    close(kl, torch.zeros(c.x0.shape))
    assert torch.autograd.grad(kl.sum(), certain)[0].isfinite().all()
    never = c.logits.scatter(-1, c.x0[..., None], -math.inf)
    unsure = (c.p.evidence(c.xt, c.t) > 0).sum(-1) > 1
    assert c.p.kl(never, c.x0, c.xt, 0, c.t)[unsure].isposinf().all()


@every_kind
def test_empty_batches_and_half_precision(kind):
    c = Case(kind, 0)
    assert c.p.step(c.logits[:0], c.xt[:0], c.s[:0], c.t[:0]).shape == (0, 6)
    half = c.logits.bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        close(c.p.kl(half, c.x0, c.xt, c.s, c.t), c.book.kl(half.double(), c.x0, c.xt, c.s, c.t), 2e-5)
        assert c.p.reverse(half, c.xt, c.s, c.t).dtype == torch.bfloat16


@pytest.mark.parametrize("t", [0, 10, 1000])
def test_a_summary_may_be_in_half_precision(t):
    p, x, basis = d3pm.Uniform(256), torch.randint(256, (2, 9)), torch.rand(256, 3)
    close(p.summarise(x, t, basis.half()), p.summarise(x, t, basis), 5e-3)


def test_results_are_the_callers_to_change():
    p = d3pm.Gaussian(8, steps=5)
    expected = p.matrix(0, 3).clone()
    p.matrix(0, 3).zero_()
    close(p.matrix(0, 3), expected)


@pytest.mark.parametrize("p", [d3pm.Uniform(5), d3pm.Absorbing(6), d3pm.Absorbing(5, state=2), d3pm.MaskUniform(6)])
@pytest.mark.parametrize("t", [0, 400, 1000])
def test_a_summary_of_many_positions_is_that_of_each(p, t):
    x, basis = torch.arange(40).view(2, 20) % p.num_states, torch.randn(5, 3)
    singly = torch.cat([p.summarise(each, t, basis, floor=True) for each in x.split(1, 1)], 1)
    close(p.summarise(x, t, basis, floor=True), singly)
