"""The standard sets, in their real file formats but small, from a server on loopback."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from torchvision import datasets

from tests.servers import Files, serving
from tests.training.test_data import SPLITS, everything, sentences
from train import data
from train.data.named import NAMED
from train.recipes import RECIPES


@pytest.fixture
def site():
    with serving(Files) as server:
        yield server


def md5(content):
    return hashlib.md5(content).hexdigest()


def tar(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def offer(site, monkeypatch, name, content):
    file = NAMED[name].url.rpartition("/")[2]
    site.files[file] = content
    monkeypatch.setitem(
        NAMED, name, replace(NAMED[name], url=f"{site.site}/{file}", sha256=hashlib.sha256(content).hexdigest())
    )
    return file


@pytest.mark.parametrize(
    ("name", "kind", "first"), [("MNIST", "MNIST", "zero"), ("fashion-mnist", "FashionMNIST", "t-shirt/top")]
)
def test_mnist(site, monkeypatch, name, kind, first):
    x = np.random.default_rng(0).integers(256, size=(24, 28, 28), dtype=np.uint8)
    for split, rows in (("train", x), ("t10k", x[:5])):
        site.files[f"{split}-images-idx3-ubyte.gz"] = gzip.compress(
            struct.pack(">4I", 2051, *rows.shape) + rows.tobytes()
        )
        site.files[f"{split}-labels-idx1-ubyte.gz"] = gzip.compress(
            struct.pack(">2I", 2049, len(rows)) + b"\3" * len(rows)
        )
    monkeypatch.setattr(getattr(datasets, kind), "mirrors", [f"{site.site}/"])
    monkeypatch.setattr(getattr(datasets, kind), "resources", [(file, md5(site.files[file])) for file in site.files])
    train = data.read(name, "train", RECIPES["quick"])
    site.files.clear()  # what follows comes from the cache
    assert everything(train)[..., 0].tolist() == x[:22].tolist()
    assert (train.classes[0], set(train.labels), len(data.read(name, "test", train.codec))) == (first, {3}, 5)
    assert kind[-5:] in train.credit


def test_cifar10(site, monkeypatch):
    x = np.random.default_rng(0).integers(256, size=(12, 3, 32, 32), dtype=np.uint8)
    batch = pickle.dumps({"data": x.reshape(12, -1), "labels": [1] * 12})
    files = {
        "data_batch_1": batch,
        "test_batch": batch,
        "batches.meta": pickle.dumps({"label_names": ["plane", "car"]}),
    }
    site.files["cifar.tar.gz"] = tar({f"cifar-10-batches-py/{name}": content for name, content in files.items()})
    changes = {
        "url": f"{site.site}/cifar.tar.gz",
        "tgz_md5": md5(site.files["cifar.tar.gz"]),
        "train_list": [["data_batch_1", md5(batch)]],
        "test_list": [["test_batch", md5(batch)]],
        "meta": datasets.CIFAR10.meta | {"md5": md5(files["batches.meta"])},
    }
    for key, value in changes.items():
        monkeypatch.setattr(datasets.CIFAR10, key, value)
    test = data.read("CIFAR-10", "test", RECIPES["cifar10"])
    assert (everything(test).permute(0, 3, 1, 2).tolist(), test.classes) == (x.tolist(), ("plane", "car"))


def test_text8_has_its_standard_splits_and_a_damaged_download_leaves_nothing(site, monkeypatch):
    whole, file = " anarchism is a term" * 500 + " the end of it all x" * 20, io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("text8", whole)
    name, recipe = offer(site, monkeypatch, "text8", file.getvalue()), RECIPES["paper-text8-uniform"]
    for damaged in (file.getvalue()[:-9], b""):
        site.files[name] = damaged
        with pytest.raises(OSError, match="text8 could not be downloaded"):
            data.read("text8", "train", recipe)
    site.files[name] = file.getvalue()
    parts = [sentences(data.read("text8", split, recipe)) for split in SPLITS]
    assert ["".join(part) for part in parts] == [whole[:9360], whole[9360:9880], whole[9880:]]
    assert {len(row) for row in parts[0][:-1]} == {256}


def test_lm1b_has_its_standard_splits(site, monkeypatch):
    shards = {
        "training-monolingual.tokenized.shuffled/news.en-00001-of-00100": b"one .\n",
        "training-monolingual.tokenized.shuffled/news.en-00002-of-00100": b"two .\n",
        "heldout-monolingual.tokenized.shuffled/news.en-00000-of-00100": b"all of the held out .\n",
        "heldout-monolingual.tokenized.shuffled/news.en.heldout-00000-of-00050": b"test .\n",
        "heldout-monolingual.tokenized.shuffled/news.en.heldout-00001-of-00050": b"valid .\n",
    }
    offer(site, monkeypatch, "lm1b", tar({f"benchmark/{name}": content for name, content in shards.items()}))
    codec = data.read("lm1b", "train", RECIPES["lm1b"]).codec
    assert [sentences(data.read("lm1b", split, codec)) for split in SPLITS] == [
        ["one .", "two ."],
        ["valid ."],
        ["test ."],
    ]
    assert len(site.asked) == 1
