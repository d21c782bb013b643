"""The real pretrained networks. `make test-large` runs these, and downloads about 1.1 GB."""

import pytest
import torch

import d3pm
from app.media import EXAMPLES
from tests.library.test_docs import EXAMPLES as CODE
from tests.library.test_docs import needs_hub

pytestmark = pytest.mark.large


@pytest.mark.parametrize("code", list(filter(needs_hub, CODE)), ids=lambda code: code.splitlines()[2][:30])
def test_example_runs(code):
    exec(code, {})


def test_distilbert_knows_english():
    bert = d3pm.load("distilbert/distilbert-base-uncased", "cpu")
    assert bert.fill("Paris is the [MASK] of France.", temperature=0) == "Paris is the capital of France."
    x = bert.encode("she opened the door and walked into the room .")[None]
    english, shuffled = (bert.diffusion.bound(each, steps=4).total for each in (x, x[:, torch.randperm(10)]))
    assert english < shuffled - 1


def test_the_large_text_model_beats_the_small_one_under_every_corruption():
    sentence, (large, small) = (
        "She said the talks would resume in Paris on Monday .",
        map(d3pm.load, ("lm1b-large", "lm1b")),
    )
    usual = float(small.bits_per_dim(small.encode(sentence)[None], draws=32).each)
    for name in large.corruptions:
        assert float(large.bits_per_dim(large.encode(sentence)[None], name, draws=32).each) < 0.95 * usual
    assert large.decode(large.encode("Café 🙂, it's $3.50!")) == "Café 🙂, it's $3.50!"


def test_the_large_picture_model_denoises_better_than_the_small_one():
    large, small = map(d3pm.load, ("cifar10-large", "cifar10"))
    x = torch.stack([small.encode(path) for path in sorted((EXAMPLES / "cifar10").iterdir())])
    for name, t in (("gaussian", 100), ("absorbing", 800), ("uniform", 800)):
        xt = small.corruption(name).corrupt(x, t, d3pm.Streams(0))
        errors = [(next(model.denoise(xt, t, name)).guess - x).float().square().mean() for model in (large, small)]
        assert errors[0] < errors[1]
    chances = large.predict(small.corruption().corrupt(x, 1000), 1000).softmax(-1)  # it expects an average photograph
    assert float((chances @ torch.arange(256.0)).mean()) == pytest.approx(120, abs=12)
    few = small.corruption().corrupt(
        x, 998, d3pm.Streams(0)
    )  # a handful of values, which are left to the small network
    own = large.network.small
    torch.testing.assert_close(
        large.predict(few, 998), own(own.observe(small.corruption(), few, 998)), atol=1e-3, rtol=0
    )
