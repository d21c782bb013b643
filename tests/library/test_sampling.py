import itertools
import weakref

import pytest
import torch

import d3pm
from d3pm.corruptions.products import RECENT, TABLES
from d3pm.draws import categorical
from tests.cases import assert_frequencies
from tests.library.test_diffusion import CHAINS, DATA, WEIGHTS, constant, which_datum

LAW = torch.tensor([0.5, 0.3, 0.15, 0.05])


def masked(steps=10):
    return d3pm.Diffusion(constant(LAW.log()), d3pm.Absorbing(5, steps=steps))


@pytest.mark.parametrize("size", [2, 64, 65, 256, 1000, 8193])
def test_the_inverse_cdf_gives_each_state_its_exact_share(size):
    weights = torch.rand(size) * (torch.rand(size) < 0.2)
    weights[size // 2] = 1
    u = torch.arange(1, 2001).double() / 2000
    counts = categorical(weights.expand(2000, -1), u).bincount(minlength=size)
    assert (counts - 2000 * weights / weights.sum()).abs().max() <= 1.001
    assert not counts[weights == 0].any()


@pytest.mark.parametrize("size", [65, 256, 1000])
def test_a_draw_is_the_same_among_few_and_many(size):
    weights, u = torch.rand(5000, size).double() ** 8, 1 - torch.rand(5000).double()
    assert torch.equal(categorical(weights, u)[:100], categorical(weights[:100], u[:100]))


@pytest.mark.parametrize(("size", "copies"), [(3, 1), (300, 1), (300, 1000)])
def test_a_state_below_float32_resolution_can_be_drawn(size, copies):
    weights = torch.zeros(1, size)
    weights[0, 0], weights[0, -1] = 1, 1e-10
    u = torch.tensor([1 - 2e-10, 1 - 5e-11], dtype=torch.float64).repeat(copies)
    assert categorical(weights.expand(len(u), -1), u).tolist() == [0, size - 1] * copies


@pytest.mark.parametrize("kind", [d3pm.Absorbing, d3pm.Uniform])
@pytest.mark.parametrize("steps", [1, 10, 1000])
def test_tail_frequencies_are_right_at_any_step_count(kind, steps):
    law = torch.cat([torch.tensor([0.98]), torch.full((199,), 0.02 / 199), torch.zeros(1)])
    x = d3pm.Diffusion(constant(law.log()), kind(201)).sample((1, 10_000), steps=steps, seed=0)
    assert_frequencies(x.clamp_max(1), torch.tensor([0.98, 0.02]))


@pytest.mark.parametrize("steps", [1, 2, 20])
@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"order": "confidence"}, {"correctors": 1}])
def test_no_mask_survives(tiny_text, steps, options):
    assert tiny_text.sample(20, "absorbing", steps=steps, seed=0, **options).max() < tiny_text.num_states


@pytest.mark.parametrize(
    ("options", "law"),
    [
        ({}, LAW),
        ({"temperature": 0}, [1, 0, 0, 0]),
        ({"temperature": 1e-20}, [1, 0, 0, 0]),
        ({"temperature": 0.5}, LAW**2),
        ({"temperature": 2}, LAW**0.5),
        ({"top_p": 0.7}, [0.5, 0.3, 0, 0]),
        ({"top_p": 0.01}, [1, 0, 0, 0]),
        ({"banned": torch.tensor([0, 2])}, [0, 0.3, 0, 0.05]),
        ({"banned": [0], "temperature": 0}, [0, 1, 0, 0]),
        ({"correctors": 2}, LAW),
    ],
)
def test_each_option_gives_its_law(options, law):
    law = torch.as_tensor(law, dtype=torch.float64)
    assert_frequencies(masked().sample((4, 2000), seed=0, **options), law / law.sum())


@pytest.mark.parametrize("kind", [d3pm.Uniform, d3pm.Gaussian])
@pytest.mark.parametrize(
    ("options", "ends"),
    [({"spread": 0.5}, [3, 7]), ({"spread": 0}, [5, 5]), ({"spread": 0.5, "banned": [3]}, [1, 7])],
)
def test_spread_draws_nearer_to_the_mean_where_that_is_possible(kind, options, ends):
    """The belief is half on level 1 and half on 9. Under uniform noise, a draw of x_t itself stays."""
    logits = torch.full((11,), -30.0).index_fill(0, torch.tensor([1, 9]), 0)
    diffusion, xt = d3pm.Diffusion(constant(logits), kind(11, steps=40), ordered=True), torch.full((1, 2000), 5)
    *_, last = diffusion.denoise(xt, 20, steps=1, seed=0, **options)
    assert_frequencies(last.x, torch.tensor(ends).bincount(minlength=11).double() / 2)
    if kind is d3pm.Uniform:
        *_, last = diffusion.denoise(xt + 4, 20, steps=1, seed=0, **options)
        assert last.x.unique().tolist() == [1, 9]


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("form", ["joint", "mixture"])
@pytest.mark.parametrize("steps", [1, 5, None])
def test_banned_states_never_appear(name, form, steps):
    x = d3pm.Diffusion(constant(LAW.log()), CHAINS[name](40), form).sample((2, 500), steps=steps, banned=[0], seed=0)
    assert set(x.unique().tolist()) == {1, 2, 3}


def test_a_banned_state_in_the_input_stays():
    frames = list(masked().denoise(torch.tensor([[0, 4, 4, 0]]), 5, banned=[0, 1, 2]))
    assert frames[-1].x.tolist() == [[0, 3, 3, 0]]


def test_confidence_order_reveals_the_surest_first():
    sureness = torch.randperm(12).float() + 1
    logits = torch.stack([sureness, torch.zeros(12)], 1) / 3
    diffusion = d3pm.Diffusion(constant(logits), d3pm.Absorbing(3, steps=12))
    frames = list(diffusion.denoise(torch.full((3, 12), 2), 12, order="confidence", temperature=0, seed=0))
    for frame in frames:
        assert ((frame.x != 2) == (sureness > (frame.x == 2).sum(1, keepdim=True))).all()
    assert len({int((frame.x == 2).sum()) for frame in frames}) > 5


def test_correctors_remask_and_mend_a_coarse_grid():
    diffusion = d3pm.ideal(DATA, CHAINS["mask"](100), WEIGHTS)
    plain, mended = (which_datum(diffusion.sample((1000, 3), steps=4, correctors=n, seed=0)) for n in (0, 6))
    assert (mended == 4).sum() < 0.8 * (plain == 4).sum()
    frames = list(diffusion.denoise(torch.full((50, 3), 4), 100, steps=4, correctors=1, seed=0))
    assert any(((a.x != 4) & (b.x == 4)).any() for a, b in itertools.pairwise(frames))


@pytest.mark.parametrize("name", CHAINS)
def test_infilling_draws_from_the_conditional(name):
    x = d3pm.ideal(DATA, CHAINS[name](20), WEIGHTS).sample((1000, 3), known=torch.tensor([-1, -1, 2]), seed=0)
    assert (x[:, 2] == 2).all()
    assert_frequencies(x[:, 1], torch.tensor([0.2, 0.8, 0, 0, 0]))


@pytest.mark.parametrize("steps", [1, 2, None])
@pytest.mark.parametrize(("state", "others"), [(None, [0, 1, 2, 3]), (1, [0, 2, 3, 4])])
def test_no_mask_survives_a_network_that_prefers_it(steps, state, others):
    p, law = d3pm.Absorbing(5, state=state, mask=True, steps=10), torch.zeros(5)
    law[others] = LAW
    for logits in (LAW.log(), law.log().nan_to_num(neginf=50)):
        assert_frequencies(d3pm.Diffusion(constant(logits), p).sample((1, 2000), steps=steps, seed=0), law)


@pytest.mark.parametrize("options", [{}, {"temperature": 0.5}])
def test_what_is_visible_at_the_last_time_is_heeded_and_kept(tiny_text, options):
    xt = torch.tensor([[1, 5, 2, 5]])
    assert torch.equal(tiny_text.predict(xt, 20), tiny_text.predict(xt, 19))
    assert list(tiny_text.denoise(xt, 20, **options))[-1].x[0, ::2].tolist() == [1, 2]


def test_one_seed_may_serve_for_corrupting_and_denoising():
    diffusion = masked(100)
    xt = diffusion.corruption.corrupt(torch.zeros(1, 5000).long(), 20, d3pm.Streams(0))
    halfway = list(diffusion.denoise(xt, 20, grid=[20, 10, 0], seed=0))[1].x
    assert_frequencies((halfway == 4).long(), torch.tensor([0.9, 0.1]))


@pytest.mark.parametrize("p", [d3pm.Band(16, band=1, steps=50), d3pm.Absorbing(16, steps=50)])
def test_a_state_that_the_logits_cannot_explain_stays(p):
    logits, xt = torch.eye(16)[0].log().expand(1, 2, -1), torch.tensor([[10, 0]])
    assert p.step(logits, xt, 1, 2)[0, 0] == p.reverse(logits, xt, 1, 2)[0, 0].argmax() == 10
    assert p.belief(logits, xt, 2)[0, 0, 10] == 1
    assert p.bridge(torch.zeros_like(xt), xt, 1, 2)[0, 0] == 10


@pytest.mark.parametrize("options", [{}, {"guesses": False}, {"temperature": 0.5}])
def test_a_chain_leaves_such_a_state_alone_too(options):
    diffusion = d3pm.Diffusion(constant(torch.eye(16)[0].log()), d3pm.Band(16, [4.0] * 4, band=1))
    assert all((frame.x == 12).all() for frame in diffusion.denoise(torch.full((1, 200), 12), 3, **options))


@pytest.mark.parametrize("p", [d3pm.Uniform(4, steps=5), d3pm.Gaussian(4, steps=5)])
def test_one_nan_among_the_logits_is_refused(p):
    diffusion = d3pm.Diffusion(lambda xt, t: torch.zeros(*xt.shape, 4).scatter(-1, xt[..., None], torch.nan), p)
    with pytest.raises(ValueError, match="NaN"):
        diffusion.sample((1, 50))


@pytest.mark.parametrize("name", CHAINS)
def test_sampling_works_where_torch_must_be_deterministic(name):
    diffusion = d3pm.Diffusion(constant(LAW.log()), CHAINS[name](10))
    xt = diffusion.corruption.draw_prior(torch.empty(2, 50))

    def draws():
        stepped = diffusion.corruption.step(diffusion.predict(xt, 10), xt, 5, 10, d3pm.Streams(0))
        return torch.stack([stepped, diffusion.sample((2, 50), seed=0)])

    expected = draws()
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.equal(draws(), expected)
    finally:
        torch.use_deterministic_algorithms(False)


def test_frames_share_no_memory_and_a_dropped_corruption_is_freed():
    diffusion = masked(50)
    frames = list(diffusion.denoise(torch.full((1, 3), 4), 50, guesses=False))
    assert len({frame.x.data_ptr() for frame in frames}) == 51
    alive = weakref.ref(diffusion.corruption)
    del diffusion
    assert alive() is None


def test_frames_are_lazy_and_follow_the_grid():
    calls = []
    diffusion = d3pm.Diffusion(lambda xt, t: calls.append(t) or constant(LAW.log())(xt, t), d3pm.Absorbing(5))
    frames = diffusion.denoise(torch.tensor([[4, 2]]), 900, grid=[900, 17, 3, 0])
    first = next(frames)
    assert (first.t, first.x.tolist(), first.guess.tolist(), len(calls)) == (900, [[4, 2]], [[0, 2]], 1)
    assert torch.is_grad_enabled()
    assert [frame.t for frame in frames] == [17, 3, 0]


def test_a_sample_depends_on_its_own_seed_alone():
    diffusion = masked()
    batch = diffusion.sample((3, 50), seed=[5, 6, 7])
    assert torch.equal(diffusion.sample((1, 20), seed=6)[0], batch[1, :20])
    assert not torch.equal(batch[0], batch[1])
    assert not torch.equal(diffusion.sample((1, 50)), diffusion.sample((1, 50)))


def test_a_walk_too_long_for_the_cache_leaves_it_alone_and_draws_the_same(monkeypatch):
    def walk(room):
        monkeypatch.setattr(TABLES, "tables", None)
        TABLES.resize(room)
        TABLES.get("earlier", lambda: torch.zeros(1))
        diffusion = d3pm.Diffusion(constant(torch.linspace(0, 3, 64)), d3pm.Gaussian(64, steps=200))
        return diffusion.sample((2, 9), seed=0), TABLES.tables.currsize

    (x, kept), (same, passing) = walk(64 << 20), walk(4 << 20)
    assert torch.equal(x, same)
    assert kept > 4 << 20 > 2 * passing
    assert TABLES.peek("earlier") is not None


def test_a_long_walk_does_not_make_its_spans_again_for_each_tile(monkeypatch):
    for cache, room in (TABLES, 16 << 20), (RECENT, 1 << 20):  # as the usual sizes are to K = 2,048
        monkeypatch.setattr(cache, "tables", None)
        cache.resize(room)
    spans, span = [], d3pm.Gaussian._span
    monkeypatch.setattr(d3pm.Gaussian, "_span", lambda *arguments: spans.append(arguments) or span(*arguments))
    d3pm.Diffusion(constant(torch.zeros(256)), d3pm.Gaussian(256, [0.01] * 12)).sample((8, 2048), seed=0)
    assert 12 <= len(spans) <= 4 * 12
