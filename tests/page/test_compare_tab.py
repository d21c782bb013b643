import base64
import io
import re
import struct
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from playwright.sync_api import expect

import d3pm
from app import columns
from app.page import launch
from app.playground import Playground
from app.requests import SENTENCE
from app.worker import Worker
from tests.page.calls import do
from tests.page.looking import (
    eventually,
    follow_link,
    in_both_browsers,
    in_view,
    on_screen,
    panel,
    pixels,
    resize,
    retype,
    rgba,
    scrub,
    settle,
    upload,
)
from tests.page.test_jobs import TYPED, result, wanted
from tests.servers import ROOT, free_port

SHORT = {"example": "bag", "sentence": "a good day", "steps": 4, "depth": 600, "seed": 1}  # what `result` gives


def assert_shows(page, expected, position, side=28):
    each = len(expected["times"])
    way, i = ("forward", position) if position < each else ("reverse", position - each)
    scrub(page, position)
    for name, column in expected["columns"].items():
        guess = {m: column[m]["guess"][i] if way == "reverse" else column[m]["forward"][0] for m in column}
        assert pixels(panel(page, name, "canvas.state"), side) == column["picture"][way][i]
        assert pixels(panel(page, name, "canvas.guess"), side) == guess["picture"]
        if "text" in column:
            assert panel(page, name, "p.state").text_content() == column["text"][way][i]
            assert panel(page, name, "p.guess").text_content() == guess["text"]


def stripes(rgb):
    """Where a heatmap on black has a column that is lit from top to bottom, as shares of its width."""
    (lit,) = (rgb[2:-2].max(2) > 40).all(0).nonzero()
    return (lit + 0.5) / rgb.shape[1]


def has_stripe(page, column, where):
    found = stripes(on_screen(page, panel(page, column, ".nsewdrag")))
    return len(found) > 0 and np.abs(found - where).max() < 0.04


def curve_on_screen(page, plot, size):
    """For each state, the log10 of the height to which it is filled, on an axis from -5 to 0.7."""
    eventually(page, lambda: "sketching" not in plot.get_attribute("class"))
    filled = np.ptp(on_screen(page, plot.locator(".nsewdrag")), axis=2) > 30
    height, width = filled.shape
    return 5.7 * filled.sum(0)[((np.arange(size) + 4) / (size + 7) * width).astype(int)] / height - 5


def drawn_at_its_width(plot):
    return plot.evaluate("plot => plot.querySelector('svg')?.width.baseVal.value === plot.clientWidth")


@pytest.fixture(scope="module")
def opening(playground):
    return result(playground, example="t-shirt", sentence=SENTENCE, steps=50, depth=400, seed=0)


@in_both_browsers
def test_it_opens_on_one_screen_and_scrubs_without_the_server(visit, opening):
    page = visit()
    expect(page.locator("#compare .heat .plot[data-shown='picture cumulative 282']")).to_have_count(3)
    assert in_view(page, page.locator("#compare .curves"))
    eventually(page, lambda: panel(page, "uniform", ".heat.stale").count() == 0)
    for position in (0, 50, 80, 101):
        assert_shows(page, opening, position)
    asked = len(page.asked)
    last = panel(page, "gaussian", ".strip.reverse div").last.get_attribute("style").split(",")[1].split('"')[0]
    thumbnail = np.asarray(Image.open(io.BytesIO(base64.b64decode(last))))
    assert thumbnail[..., 0].tolist() == opening["columns"]["gaussian"]["picture"]["reverse"][-1]

    tab = page.locator("#compare")
    clock = tab.get_by_label("Clock")
    for button, position in (("Previous frame", 100), ("First frame", 0), ("Next frame", 1), ("Last frame", 101)):
        tab.get_by_label(button).click()
        expect(clock).to_have_value(str(position))
    scrub(page, 96)
    tab.get_by_role("button", name="Play").click()
    expect(clock).to_have_value("101")
    expect(tab.get_by_role("button", name="Play")).to_be_visible()
    panel(page, "uniform", ".strip.forward div").last.click()
    expect(tab.locator(".now output")).to_have_text("t = 400, noising")
    assert page.asked[asked:] == []

    resize(page, 1024, 768)  # fewer pixels than states
    plot = panel(page, "absorbing", ".heat .plot")
    eventually(page, lambda: drawn_at_its_width(plot))
    eventually(page, lambda: has_stripe(page, "absorbing", 0.5))
    panel(page, "gaussian", "canvas.state").click()
    expect(page.locator("#inspector[data-shown] .story")).to_contain_text("From t = 400 back to s = 3")


def test_heatmaps_drop_no_state_and_give_exact_values(visit, playground):
    only_absorbing = {"uniform": 0, "gaussian": 0, "level": 1, "T": 10}
    page = visit(steps=2, at=1, columns="absorbing,absorbing:linear,gaussian,design", **only_absorbing)
    plot = panel(page, "design", ".heat .plot")
    for width in (1366, 1003, 320):
        resize(page, width, 800)
        eventually(page, lambda: drawn_at_its_width(plot))
        assert has_stripe(page, "design", 1)  # the very last column
        area = on_screen(page, panel(page, "design", ".nsewdrag"))[:, :-3]
        assert (area[:-8].max(2) > 200).any(1).all()  # and the diagonal, in every row
    resize(page, 1366, 900)

    plot, tip = panel(page, "gaussian", ".heat .plot"), panel(page, "gaussian", ".tip")
    for medium, kind, s in (("picture", "cumulative", 0), ("picture", "step", 199), ("text", "cumulative", 0)):
        page.get_by_label("Heatmap states").select_option(medium)
        page.get_by_label("Heatmap matrix").select_option(kind)
        model = playground.picture() if medium == "picture" else playground.text()
        matrix = columns.usual(model.model, "gaussian")[1].matrix(s, 200)
        expect(plot).to_have_attribute("data-shown", f"{medium} {kind} 200")
        eventually(page, lambda: drawn_at_its_width(plot))
        green = on_screen(page, plot.locator(".nsewdrag"))[..., 1]  # it rises all along the colour scale
        row = green[int(len(green) * 5.5 / len(matrix))]
        assert row[int(len(row) * 5.5 / len(matrix))] >= row.max() - 2 > row[-2]
        area = plot.locator(".nsewdrag").bounding_box()
        page.mouse.move(area["x"] + 0.31 * area["width"], area["y"] + 0.3 * area["height"])
        expect(tip).to_be_visible()
        *states, value = re.fullmatch(r"(\w+) → (\w+): (\S+)", tip.text_content()).groups()
        i, j = (int(state) if medium == "picture" else model.codec.alphabet.index(state) for state in states)
        assert (i / len(matrix), j / len(matrix)) == pytest.approx((0.3, 0.31), abs=0.04)
        assert float(value) == pytest.approx(float(matrix[i, j]), rel=1e-3)
        page.mouse.move(0, 0)

    # While the clock moves, the heatmaps are sketched, and Plotly waits for it to rest.
    page.get_by_label("Heatmap states").select_option("picture")
    plot = panel(page, "design", ".heat .plot")
    expect(plot).to_have_attribute("data-shown", "picture cumulative 2")
    page.evaluate("() => { window.held = []; window.setTimeout = work => held.push(work) }")
    scrub(page, 2)
    expect(plot.locator(".sketch")).to_be_visible()
    expect(plot.locator(".xtitle tspan").first).to_have_text("t")
    assert has_stripe(page, "design", 1)
    assert (plot.get_attribute("data-sketched"), plot.get_attribute("data-shown")) == ("4", "picture cumulative 2")
    page.evaluate("held.forEach(work => work())")
    expect(plot.locator(".xtitle")).to_contain_text("4")
    expect(plot.locator(".sketch")).to_be_hidden()


@in_both_browsers
def test_a_click_shows_a_positions_numbers_as_the_clock_moves(visit, playground):
    page, settings = visit(**SHORT, at=2), result(playground)
    frames, times = settings["columns"]["gaussian"]["picture"], settings["times"]
    panel(page, "gaussian", "canvas.state").click(position={"x": 52, "y": 77})
    for position, tick, x in ((2, 2, frames["forward"][2]), (6, 3, frames["reverse"][1])):
        scrub(page, position)
        expect(page.locator("#inspector")).to_have_attribute("data-shown", f"2,picture,430 {position}")
        request = {"column": {"kind": "gaussian"}, "medium": "picture", "s": times[tick - 1], "t": times[tick]}
        request |= {"index": 430, "x": np.ravel(x).tolist(), "clean": frames["forward"][0][15][10]}
        (answer,) = do(playground, "position", **request)
        for name, curve in answer["curves"].items():
            drawn = curve_on_screen(page, page.locator(f"[data-curve={name}] .plot"), len(curve))
            near = sliding_window_view(np.pad(np.log10(np.clip(curve, 1e-5, 1)), 2, constant_values=-5), 5)
            right = (near.min(1) - 0.25 < drawn) & (drawn < near.max(1) + 0.25)  # to within a pixel or two
            marked = np.abs(np.arange(256)[:, None] - answer["marks"]).min(1) < 7
            assert right[~marked].all(), name
        written = float(page.locator("[data-factor=reverse]").text_content())
        assert written == pytest.approx(answer["factors"]["reverse"], rel=0.01)
        plot = panel(page, "gaussian", ".heat .plot")
        expect(plot).to_have_attribute("data-shown", f"picture cumulative {times[tick]}")
        expect(plot).not_to_contain_class("sketching")  # a new outline at the same time reaches Plotly a little later
        white = on_screen(page, plot.locator(".nsewdrag")).min(2) > 170
        for along, state in ((1, int(answer["x0"])), (0, x[15][10])):
            lines = white.mean(along) > 0.9
            lines[[0, -1]] = False  # the box may begin within a pixel, and take in the margin
            assert lines.nonzero()[0].mean() / len(lines) == pytest.approx(state / 256, abs=0.025)

    state = settings["columns"]["absorbing"]["text"]["reverse"][1]
    assert panel(page, "absorbing", "p.state .masked").count() == state.count("_") > 0
    for index, sure in ((state.index("_"), r"^\d\d?% sure"), (re.search("[^_]", state).start(), "100% sure")):
        panel(page, "absorbing", "p.guess span").nth(index).hover()
        expect(panel(page, "absorbing", "p.guess")).to_have_attribute("title", re.compile(sure))
    scrub(page, 4)
    panel(page, "absorbing", "p.state .masked").first.click()
    expect(page.locator("#inspector h2")).to_have_text(re.compile(r"Absorbing: token \d"))
    expect(page.locator(".story")).to_contain_text(f"it most likely stays (chance {times[3] / times[4]:.3g})")
    expect(page.get_by_label("Heatmap states")).to_have_value("text")


def test_your_own_photo_and_words_with_the_other_models(visit, playground, tmp_path):
    page, path, typed = visit(steps=2, columns="absorbing,gaussian"), tmp_path / "mine.heic", f"{TYPED[-1]} 안녕"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(60, 90, 3), dtype=np.uint8)).save(path)
    upload(page, path)
    note = "Your picture was cropped to its middle and scaled to 32 × 32 pixels. It went to cifar10, which knows photo"
    expect(page.locator("#picture-note")).to_contain_text(note)
    expect(page.get_by_label("Picture model")).to_have_value("cifar10")
    page.get_by_label("Sentence", exact=True).fill(typed)
    page.keyboard.press("Tab")
    expect(page.locator("#sentence-note")).to_contain_text("so it got: b x b amp y z")
    page.get_by_label("Text model").select_option("lm1b")
    settle(page)
    settings = {"picture_model": "cifar10", "text_model": "lm1b", "sentence": typed, "steps": 2, "depth": 400}
    picture = playground.picture("cifar10").model.encode(path).flatten().tolist()
    kinds = [{"kind": "absorbing"}, {"kind": "gaussian"}]
    expected = result(playground, picture=picture, columns=kinds, seed=0, **settings)
    for position in (4, 2, 0):
        assert_shows(page, expected, position, 32)
    expect(panel(page, "absorbing", "p.state")).to_have_text(typed)
    page.get_by_label("Heatmap states").select_option("text")
    expect(panel(page, "absorbing", ".ytick").last).to_have_text("mask")
    assert any("<" in label for label in panel(page, "absorbing", ".ytick").all_text_contents())

    page.get_by_role("tab", name="Generate").click()
    page.get_by_label("Picture model").select_option("fashion-mnist")  # the visitor's own choice stands
    expect(page.locator("#picture-note")).to_contain_text("made grey. fashion-mnist knows only grey garments")
    for typed, filled in (("My name is Tom _", r"^My name is Tom \S+$"), ("the _ing lot", r"^the \S+ing lot$")):
        page.get_by_label("Sentence with blanks").fill(typed)
        page.keyboard.press("Enter")
        settle(page)
        expect(page.locator("[data-job=blanks] .tokens")).to_have_text([re.compile(filled)] * 4)


def test_a_model_of_label_maps_and_a_plain_masked_lm(visit, tmp_path, tiny_bert):
    model, x = d3pm.load(ROOT / "tests/fixtures/format-1/map", "cpu"), np.arange(12).reshape(3, 4) % 5
    config = replace(model.config, corruptions=(*model.corruptions, "neighbours"))
    d3pm.Model(config, model.data | {"graph": torch.tensor([[1], [2], [3], [4], [0]])}).save(tmp_path / "maps")
    np.save(tmp_path / "mine.npy", x)
    mine = Playground("cpu", [str(tmp_path / "maps"), str(tiny_bert)])
    demo = launch(Worker(mine), server_name="127.0.0.1", server_port=free_port(), prevent_thread_lock=True, quiet=True)
    try:
        page = visit(site=demo.local_url.rstrip("/"), steps=2, at=0, pick="1,picture,5")
        upload(page, tmp_path / "mine.npy")
        expect(page.get_by_title("your picture")).to_have_attribute("aria-pressed", "true")
        settle(page)
        drawn = rgba(panel(page, "absorbing", "canvas.state"), 3, 4)[..., :3]
        assert drawn.tolist() == mine.picture().model.codec.palette[x].tolist()
        expect(page.locator("#inspector h2")).to_have_text("Absorbing: row 2, column 2")
        expect(panel(page, "gaussian", ".reason").first).to_contain_text("states move to their neighbours")
        page.get_by_role("tab", name="Generate").click()
        page.get_by_role("combobox", name="Corruption").select_option("gaussian")
        page.get_by_role("button", name="Time them").click()
        settle(page)
        headings = page.locator("[data-job=race] h3")
        expect(headings).to_have_text([re.compile(rf"^{n} steps?: \d+\.\d\d s") for n in (1, 4, 20)])
        expect(headings.first).to_contain_text(re.compile("only 20 steps.*move to their neighbours"))
        page.locator("[data-job=samples] .go").click()
        note = page.locator("[data-job=samples]").get_by_text("from nothing but masks it writes nonsense")
        expect(note).to_be_visible()
        page.close()
    finally:
        demo.close()


def test_schedules_information_and_bits_and_the_address_holds_them(visit, playground):
    page = visit(steps=4, columns="absorbing", sentence="a good day", example="bag", T=10, matrix="1,1;1,1")
    page.get_by_text("Columns, steps and seed").click()
    page.get_by_role("button", name="Add a column").click()
    page.get_by_label("Schedule of column 2").select_option("cosine")
    page.locator("#more").get_by_label("Seed").fill("7")
    page.get_by_label("Line up by").select_option("information")
    page.get_by_text("The cost in bits").click()
    expect(page.locator("#bits tbody tr")).to_have_count(4)
    settle(page)
    scrub(page, 4)
    expect(page.locator(".columns .name")).to_have_text(["Absorbing", "Absorbing, cosine"])
    expect(page.locator("#compare .now output")).to_have_text("60% left, noising")
    first, second = page.locator(".columns figcaption .when").all_text_contents()
    assert first.split(",")[0] != second.split(",")[0]
    assert first.split(",")[1] == second.split(",")[1] == " 60% info"
    request = wanted(playground, columns=[{"kind": "absorbing", "schedule": "cosine"}], align="information", depth=400)
    t = do(playground, "compare", **request)[0]["columns"][0]["text"]["times"][-1]
    expect(page.locator(".columns .words .when").last).to_have_text(f"the text at {t}, 60% info", use_inner_text=True)
    cost, rows = do(playground, "costs", **wanted(playground, columns=[{"kind": "absorbing"}]))[0], "#bits tbody tr"
    expect(page.locator(rows).first).to_contain_text(f"{cost['measured']['bits']:.2f} ± ")
    expect(page.locator(rows).first).to_contain_text("{bits:.2f} ± {stderr:.2f}".format(**cost["bound"]))
    expect(page.locator(rows).last).to_contain_text(re.compile(r"Infinite\. At t = T .* 1/\(T−t\+1\) gives a number"))

    page.wait_for_url(re.compile("at=4"))
    link, shown = page.url, [pixels(each) for each in page.locator(".column canvas.state").all()[:2]]
    page.get_by_text("The cost in bits").click()
    page.get_by_label("Corruption of column 2").select_option("design")
    expect(page.get_by_label("Schedule of column 2").locator(":checked")).to_have_text("1/(T−t+1)")
    expect(panel(page, "design", ".reason").last).to_contain_text("bands of levels, and characters have no order")
    page.goto(link)
    expect(page.locator(".columns .name")).to_have_text(["Absorbing", "Absorbing, cosine"])
    expect(page.locator("#compare .now output")).to_have_text("60% left, noising")
    assert [pixels(each) for each in page.locator(".column canvas.state").all()[:2]] == shown


def test_exports_hold_the_whole_run_and_what_is_on_screen(visit, playground):
    def saved(kind):
        with page.expect_download() as download:
            page.locator(f"#compare [data-export={kind}]").click()
        return download.value.path()

    page = visit(steps=1, columns="absorbing", size={"width": 1280, "height": 800})
    page.locator("#compare").get_by_text("Share and export").click()
    follow_link(page, **SHORT, columns="absorbing", at=4)
    with Image.open(saved("gif")) as animation:  # asked for before the run has its frames
        assert animation.n_frames == 10
    expected = result(playground)["columns"]["absorbing"]["picture"]
    with np.load(saved("npz")) as arrays:
        assert arrays["0_absorbing_picture_reverse"][..., 0].tolist() == expected["reverse"]

    stripe = {}
    for medium, kind in (("picture", "cumulative"), ("text", "cumulative"), ("text", "step")):
        page.get_by_label("Heatmap states").select_option(medium)
        page.get_by_label("Heatmap matrix").select_option(kind)
        slide = Image.open(saved("png"))
        matrix = np.asarray(slide.convert("RGB"))[240:424, 1062:1246]
        where = stripes(matrix).mean()
        stripe[medium, kind] = round(where, 1), int(matrix[20, int(where * 184), 1])
    assert slide.size == (1920, 1080)
    drawn = np.asarray(slide.convert("L").crop((674, 240, 858, 424)).resize((28, 28), Image.Resampling.NEAREST))
    assert drawn.tolist() == expected["forward"][4]
    assert [where for where, _ in stripe.values()] == [0.5, 1, 1]
    assert stripe["text", "step"][1] < stripe["text", "cumulative"][1] - 100

    page.evaluate("navigator.clipboard.writeText = async () => {}")
    page.locator("#compare [data-export=link]").click()
    expect(page.locator("#notice")).to_have_text("The link is copied.")
    assert in_view(page, page.locator("#notice"))


@in_both_browsers
def test_a_result_is_current_or_is_marked_and_bad_input_loses_nothing(visit, tmp_path):
    page = visit(steps=2, at=5, columns="uniform")
    clock, sentence = page.locator("#compare").get_by_label("Clock"), page.get_by_label("Sentence", exact=True)
    mark, alert, columns = (
        page.locator("#compare .clock .mark"),
        page.locator("#notice.problem"),
        page.locator(".columns"),
    )
    page.get_by_text("Columns, steps and seed").click()
    retype(page.get_by_label("Steps each way"), "4")
    expect(clock).to_have_value("9")  # the clock keeps its moment, unless a link names a frame
    for steps in (5, 10):
        follow_link(page, steps=steps, at=7, columns="uniform")
        expect(clock).to_have_attribute("max", str(2 * steps + 1))
        settle(page)
        expect(clock).to_have_value("7")
    expect(mark).to_have_text("")

    before = pixels(panel(page, "uniform", "canvas.state"))
    for typed, message in ((" ", "The sentence is empty"), ("123 안녕 🙂", "no character that this model knows")):
        retype(sentence, typed)
        expect(alert).to_contain_text(message)
        expect(mark).to_have_text("Out of date: the settings have changed.")
    expect(columns).to_have_css("opacity", "0.45")
    sentence.fill(SENTENCE)
    expect(columns).to_have_css("opacity", "1")
    (tmp_path / "notes.png").write_text("not a picture")
    upload(page, tmp_path / "notes.png")
    expect(alert).to_contain_text("not a picture")
    Image.new("L", (8, 8)).save(small := io.BytesIO(), "JPEG")
    sides = struct.pack(">2H", 8, 8), struct.pack(">2H", 12240, 16320)  # a phone's 200 megapixels
    (tmp_path / "huge.jpg").write_bytes(small.getvalue().replace(b"\x08" + sides[0], b"\x08" + sides[1], 1))
    page.get_by_label("Picture file").set_input_files(tmp_path / "huge.jpg")
    expect(alert).to_contain_text("That picture is too large: the limit is 64 megapixels.")
    assert in_view(page, alert)
    follow_link(page, columns="uniform,uniform,absorbing,absorbing,gaussian")
    expect(alert).to_contain_text("at most 4")
    expect(mark).to_contain_text("Out of date")
    page.evaluate("location.hash = 'steps=1e9&at=-7&pick=9,x,1&tab=<b>&kind=1&stop=99&matrix=;&T=x'")
    expect(alert).to_contain_text("steps must be a whole number from 1 to 200")
    scrub(page, 7)
    assert pixels(panel(page, "uniform", "canvas.state")) == before

    follow_link(page, steps=200, columns="absorbing", at=150)
    progress = page.locator("#compare .progress")
    expect(progress).to_contain_text("of 402 frames")
    sentence.fill("a new day")
    page.get_by_role("button", name="Run", exact=True).click()  # while the last run is still going
    expect(panel(page, "absorbing", "p.guess")).to_have_text("a new day")
    page.get_by_role("button", name="Stop").click()
    expect(mark).to_have_text("Stopped: this result is unfinished.")
    made = progress.text_content()
    scrub(page, 150)
    expect(panel(page, "absorbing", ".heat")).not_to_contain_class("stale")
    eventually(page, lambda: panel(page, "absorbing", ".nsewdrag").count() and has_stripe(page, "absorbing", 0.5))
    assert progress.text_content() == made
    assert re.fullmatch(r"Only \d+ of 402 frames made", made)
