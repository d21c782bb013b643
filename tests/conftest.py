import pytest
import torch

import d3pm
from d3pm.codecs import CharacterCodec, ImageCodec
from d3pm.config import Config
from tests import bases


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The page's tests share a server and browsers, and so one of the two workers. That is about half of the work."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("page" if item.path.parent.name == "page" else "rest"))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def fashion():
    return d3pm.load("fashion-mnist", "cpu")


@pytest.fixture(scope="session")
def lm():
    return d3pm.load("lm1b-char", "cpu")


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return bases.masked_lm(tmp_path_factory.mktemp("bases") / "tiny-bert")


@pytest.fixture(scope="session")
def bert(tiny_bert):
    return d3pm.load(tiny_bert, "cpu")


def randomised(model):
    for weight in model.network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return model


@pytest.fixture
def tiny_image():
    config = Config(ImageCodec((5, 6, 3), 16), {"widths": [4, 8], "attention": 1}, ("cat", "dog"), steps=20)
    return randomised(d3pm.Model(config, {"marginal": torch.ones(16).double() / 16}))


@pytest.fixture
def tiny_text():
    config = Config(CharacterCodec(12, " abcd"), {"width": 32, "depth": 2, "hidden": 4, "embedding": 4}, steps=20)
    data = {
        "marginal": torch.ones(5).double() / 5,
        "lengths": torch.tensor([0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
        "graph": torch.tensor([[1], [2], [3], [4], [0]]),
    }
    return randomised(d3pm.Model(config, data))
