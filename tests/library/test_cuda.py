"""The same answers on a GPU, without waiting for the host."""

from contextlib import contextmanager

import pytest
import torch

import d3pm
from tests.cases import KINDS, Case, assert_frequencies, close

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
every_kind = pytest.mark.parametrize("kind", KINDS)


@contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@every_kind
def test_no_value_is_read_back_from_the_device(kind):
    """Meta tensors have no values, so this runs the GPU's code path anywhere, and fails on any read."""
    c = Case(kind, 0)
    logits, x0 = c.logits.float().to("meta").requires_grad_(), c.x0.to("meta")
    streams = d3pm.Streams(0)
    xt = c.p.corrupt(x0, c.t, streams)
    results = [
        c.p.step(logits, xt, c.s, c.t, streams),
        c.p.belief(logits, xt, c.t),
        c.p.bridge(x0, xt, c.s, c.t, streams),
        c.p.posterior(x0, xt, c.s, c.t),
        c.p.reverse(logits, xt, c.s, c.t),
        c.p.summarise(xt, c.t, torch.empty(c.size, 3, device="meta")),
        *torch.autograd.grad(c.p.kl(logits, x0, xt, c.s, c.t).sum(), logits),
    ]
    assert [(each.device.type, each.shape[:2]) for each in results] == [("meta", x0.shape)] * 7


@every_kind
def test_the_branches_that_a_gpu_takes_give_the_same_answers(kind, monkeypatch):
    c = Case(kind, 4)
    sharp = (20 * c.logits).float()
    expected = c.p.step(sharp, c.xt, c.s, c.t, d3pm.Streams(0))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    close(c.p.kl(sharp, c.x0, c.xt, c.s, c.t), c.book.kl(sharp.double(), c.x0, c.xt, c.s, c.t), 1e-4)
    assert torch.equal(c.p.step(sharp, c.xt, c.s, c.t, d3pm.Streams(0)), expected)


@pytest.mark.parametrize("options", [{}, {"top_p": 0.8}])
def test_samples_are_the_same_on_the_gpus_branches(tiny_text, options, monkeypatch):
    expected = [tiny_text.sample(3, name, seed=0, **options) for name in tiny_text.corruptions]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert all(map(torch.equal, expected, (tiny_text.sample(3, c, seed=0, **options) for c in tiny_text.corruptions)))


def test_the_mixture_form_has_the_same_gradient_on_the_gpus_branches(monkeypatch):
    logits, x0 = torch.randn(3, 4, 5, requires_grad=True), torch.randint(5, (3, 4))
    diffusion, gradients = d3pm.Diffusion(lambda *_: logits, d3pm.Absorbing(6, steps=9), "mixture"), []
    for on_cpu in (True, False):
        monkeypatch.setattr(torch.Tensor, "is_cpu", on_cpu)
        gradients += torch.autograd.grad(diffusion.loss(x0, t=7, generator=d3pm.Streams(0)), logits)
    close(*gradients, 1e-6)


@cuda
@every_kind
@pytest.mark.parametrize("times_on", ["cpu", "cuda"])
def test_the_maths_matches_the_textbook(kind, times_on):
    c = Case(kind, 0)
    logits, x0, xt = c.logits.float().cuda().requires_grad_(), c.x0.cuda(), c.xt.cuda()
    s, t = c.s.to(times_on), c.t.to(times_on)
    expected = c.book.kl(c.logits.requires_grad_(), c.x0, c.xt, c.s, c.t)
    kl = c.p.kl(logits, x0, xt, s, t)
    assert kl.is_cuda
    close(kl, expected, 1e-4)
    close(torch.autograd.grad(kl.sum(), logits)[0], torch.autograd.grad(expected.sum(), c.logits)[0], 1e-4)
    close(c.p.posterior(x0, xt, s, t), c.book.posterior(c.x0, c.xt, c.s, c.t))


@cuda
@every_kind
def test_loss_and_step_are_right_under_bfloat16_autocast(kind):
    c = Case(kind, 1, width=1)
    half, x0, xt = c.logits.bfloat16().cuda(), c.x0.cuda(), c.xt.cuda()
    with torch.autocast("cuda", torch.bfloat16):
        kl = c.p.kl(half, x0, xt, c.s, c.t)
        draws = c.p.step(half.expand(-1, 20_000, -1), xt.expand(-1, 20_000), c.s, c.t)
    close(kl, c.book.kl(half.cpu().double(), c.x0, c.xt, c.s, c.t), 1e-4)
    for row, law in zip(draws.cpu(), c.p.reverse(half.cpu().double(), c.xt, c.s, c.t), strict=True):
        assert_frequencies(row, law[0])


@cuda
@pytest.mark.parametrize("kind", [d3pm.Uniform, d3pm.Absorbing, d3pm.Gaussian])
def test_neither_the_loss_nor_a_step_waits_for_the_host(kind):
    logits, x0 = torch.randn(4, 50, 32, device="cuda", requires_grad=True), torch.randint(32, (4, 50), device="cuda")
    diffusion = d3pm.Diffusion(lambda *_: logits, kind(32, steps=20))
    with no_waiting():
        diffusion.loss(x0, 0.01).backward()
        x = diffusion.sample(x0.shape, device="cuda", steps=5, seed=0)
    assert logits.grad.isfinite().all()
    assert x.is_cuda


@cuda
@pytest.mark.parametrize("name", ["fashion-mnist", "lm1b-char"])
def test_bundled_models_choose_the_gpu_and_agree_with_the_cpu(name):
    gpu, cpu = d3pm.load(name), d3pm.load(name, "cpu")
    assert gpu.device.type == "cuda"
    for corruption in gpu.corruptions:
        x = gpu.sample(2, corruption, steps=8, seed=0)
        expected = cpu.bits_per_dim(x, corruption).total
        assert gpu.bits_per_dim(x, corruption).total == pytest.approx(expected, abs=0.01)
        with torch.autocast("cuda", torch.bfloat16):
            assert gpu.bits_per_dim(x, corruption).total == pytest.approx(expected, abs=0.1)
