import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from app import heatmaps, stream
from app.comparison import COLUMNS, Comparison
from app.pictures import EXAMPLES
from tests.library.test_docs import blocks
from tests.page.conftest import ROOT

SETTINGS = {"sentence": "a good day", "corruptions": list(COLUMNS), "steps": 4, "depth": 600, "seed": 1}


def compare(playground, **changes):
    return Comparison(playground, EXAMPLES["bag"], **SETTINGS | changes)


def test_the_seed_decides_the_frames(playground):
    first = compare(playground).result()
    assert first == compare(playground).result()
    assert first["columns"]["uniform"] != compare(playground, seed=2).result()["columns"]["uniform"]
    alone = compare(playground, corruptions=["absorbing"]).result()["columns"]
    assert alone["absorbing"]["text"] == first["columns"]["absorbing"]["text"]


def test_forward_is_one_trajectory_and_reverse_is_the_models_own(playground):
    result = compare(playground, depth=1000, steps=10).result()
    text = result["columns"]["absorbing"]["text"]
    for earlier, later in itertools.pairwise(text["forward"]):
        assert all(b in (a, "_") for a, b in zip(earlier, later, strict=True))
    assert text["forward"][-1] == text["reverse"][0] == "_" * 10
    assert "_" not in text["reverse"][-1] != "a good day"
    other = Comparison(playground, EXAMPLES["dress"], **SETTINGS | {"depth": 1000, "steps": 10}).result()
    assert other["columns"]["absorbing"]["picture"]["reverse"] == result["columns"]["absorbing"]["picture"]["reverse"]


def test_part_way_restores_the_input(playground):
    for name, column in compare(playground, depth=200, steps=20).result()["columns"].items():
        clean, noisy, rebuilt = (
            np.array(x) for x in (*column["picture"]["forward"][::20], column["picture"]["reverse"][-1])
        )
        assert np.square(rebuilt - clean).mean() < 0.5 * np.square(noisy - clean).mean(), name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sentence": None}, "empty"),
        ({"sentence": " \n"}, "empty"),
        ({"sentence": "42!"}, "no character"),
        ({"sentence": "a" * 10_001}, "too long"),
        ({"corruptions": []}, "at least one"),
        ({"steps": 0}, "steps"),
        ({"steps": 2.5}, "steps"),
        ({"depth": 1001}, "time"),
        ({"seed": None}, "seed"),
        ({"seed": float("nan")}, "seed"),
    ],
)
def test_bad_settings_are_explained(playground, change, message):
    with pytest.raises(ValueError, match=message):
        compare(playground, **change)


def test_a_long_sentence_is_cut_and_the_visitor_is_told(playground):
    comparison = compare(playground, sentence="abc " * 100)
    assert (comparison.sentence, comparison.note) == (
        ("abc " * 32).strip(),
        "The model reads only the first 128 characters.",
    )


def test_the_stream_only_grows(playground, monkeypatch):
    monkeypatch.setattr(stream, "CHUNK_SECONDS", -1)
    chunks = list(stream.chunks(compare(playground)))
    assert len(chunks) > 10
    assert all(b.startswith(a) for a, b in itertools.pairwise(chunks))
    header, *moments = map(json.loads, chunks[-1].splitlines())
    assert [moment["t"] for moment in moments] == header["times"] + header["times"][::-1]


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("t", [1, 30, 300, 700, 900])
def test_the_colour_scale_shows_structure_at_every_time(playground, column, t):
    colours = heatmaps.levels(playground.corruption("picture", column).matrix(0, t), 256)
    assert int(colours[0, 0]) - int(colours[0, 255]) >= 3
    assert heatmaps.levels(torch.tensor([0, 1e-300, 1], dtype=torch.float64), 256).tolist() == [0, 1, 255]


@pytest.mark.parametrize(
    "change", [{"t": -1}, {"from": 256}, {"to": "x"}, {"column": []}, {"medium": "sound"}, {"kind": 1}]
)
def test_a_request_for_no_cell_gets_nothing(playground, change):
    cell = {"column": "absorbing", "medium": "picture", "kind": "cumulative", "t": 250, "from": 3, "to": 128}
    assert heatmaps.entry(playground, cell) == pytest.approx(0.25)
    assert heatmaps.entry(playground, cell | change) is None


def test_the_endpoint_serves_the_same_comparison(server, playground, tmp_path):
    client = Client(server, verbose=False, analytics_enabled=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/compare"]
    expected = compare(playground).result()
    assert client.predict(picture=handle_file(EXAMPLES["bag"]), **SETTINGS, api_name="/compare") == expected
    assert client.predict(example="bag", **SETTINGS, api_name="/compare") == expected
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(AppError, match="not a picture"):
        client.predict(picture=handle_file(tmp_path / "empty.jpg"), api_name="/compare")
    with pytest.raises(AppError, match="fetches no addresses"):
        client.predict(picture=handle_file(f"{server}/favicon.ico"), api_name="/compare")


def test_the_client_example_in_the_docs_runs(server, capsys):
    (code,) = blocks("docs/playground.md", "python")
    exec(code.replace('"http://127.0.0.1:7860"', f'"{server}", analytics_enabled=False'), {})
    assert "400]" in capsys.readouterr().out


def test_a_missing_device_is_one_line():
    done = subprocess.run([sys.executable, ROOT / "app.py", "--device", "cuda:99"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "Error: device cuda:99 is not available on this machine",
    )
