import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from app import comparison as defaults
from app.comparison import COLUMNS, Comparison
from app.heatmaps import levels
from app.pictures import EXAMPLES

GREYS = """canvas => [...canvas.getContext("2d").getImageData(0, 0, 28, 28).data].filter((_, i) => i % 4 == 0)"""


def panel(page, column, selector):
    return page.locator(f".column[data-name={column}] {selector}")


def pixels(locator):
    return np.reshape(locator.evaluate(GREYS), (28, 28)).tolist()


def scrub(page, position):
    page.get_by_label("Clock").fill(str(position))


def set_steps(page, steps):
    page.get_by_role("button", name="Steps and seed").click()
    page.get_by_label("number input for Steps").fill(str(steps))


def run(page, frames):
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_label("Clock")).to_have_attribute("max", str(frames - 1))
    expect(page.locator(".viewer .progress")).to_have_text("")


def assert_shows(page, result, position):
    each = len(result["times"])
    way, i = ("forward", position) if position < each else ("reverse", position - each)
    scrub(page, position)
    for name, column in result["columns"].items():
        guess = {m: column[m]["guess"][i] if way == "reverse" else column[m]["forward"][0] for m in column}
        assert pixels(panel(page, name, "canvas.state")) == column["picture"][way][i]
        assert pixels(panel(page, name, "canvas.guess")) == guess["picture"]
        assert panel(page, name, "p.state").text_content() == column["text"][way][i]
        assert panel(page, name, "p.guess").text_content() == guess["text"]


def test_it_opens_on_a_finished_example_that_scrubs_without_the_server(page, playground):
    settings = defaults.SENTENCE, list(COLUMNS), defaults.STEPS, defaults.DEPTH, defaults.SEED
    result = Comparison(playground, EXAMPLES["t-shirt"], *settings).result()
    box = page.locator(".curves").bounding_box()
    assert box["y"] + box["height"] <= 900
    asked = len(page.asked)
    for position in (0, 20, 50, 51, 80, 101):
        assert_shows(page, result, position)
    assert (
        pixels(panel(page, "gaussian", ".strip.reverse canvas").last)
        == result["columns"]["gaussian"]["picture"]["reverse"][-1]
    )

    clock = page.get_by_label("Clock")
    for button, position in (("Previous frame", 100), ("First frame", 0), ("Next frame", 1), ("Last frame", 101)):
        page.get_by_label(button).click()
        expect(clock).to_have_value(str(position))
    panel(page, "uniform", ".strip.forward canvas").last.click()
    expect(page.locator(".viewer output")).to_have_text(f"t = {defaults.DEPTH}, noising")
    scrub(page, 96)
    page.get_by_role("button", name="Play").click()
    expect(clock).to_have_value("101")
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    assert page.asked[asked:] == []


def test_heatmaps_follow_the_clock_and_give_exact_values(page, playground):
    scrub(page, 30)
    t = int(re.search(r"\d+", page.locator(".viewer output").text_content())[0])
    for medium, kind, s in (("picture", "cumulative", 0), ("picture", "step", t - 1), ("text", "cumulative", 0)):
        page.get_by_label("Heatmap states").select_option(medium)
        page.get_by_label("Heatmap matrix").select_option(kind)
        for column in ("absorbing", "gaussian"):
            plot, p = panel(page, column, ".heat .plot"), playground.corruption(medium, column)
            expect(plot).to_have_attribute("data-shown", f"{medium} {kind} {t}")
            drawn = plot.evaluate("plot => Array.from(plot.data[0].z[5], level => level || 0)")
            assert drawn == levels(p.matrix(s, t), p.num_states)[5].tolist()
            area = plot.locator(".nsewdrag").bounding_box()
            page.mouse.move(area["x"] + 0.31 * area["width"], area["y"] + 0.3 * area["height"])
            tip = panel(page, column, ".tip")
            expect(tip).to_be_visible()
            *states, value = re.fullmatch(r"(\w+) → (\w+): (\S+)", tip.text_content()).groups()
            i, j = (
                int(state) if medium == "picture" else playground.characters.alphabet.index(state) for state in states
            )
            assert float(value) == pytest.approx(float(p.matrix(s, t)[i, j]), rel=1e-3)
            page.mouse.move(0, 0)


def test_upload_and_run_with_your_own_settings(page, playground, tmp_path):
    path = tmp_path / "mine.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(60, 90, 3), dtype=np.uint8)).save(path)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a picture").click()
    chooser.value.set_files(path)
    expect(page.get_by_title("your picture")).to_have_attribute("aria-pressed", "true")
    typed = "<b>Café</b> No. 5"
    page.get_by_label("Sentence").fill(typed)
    page.get_by_label("Uniform", exact=True).uncheck()
    page.get_by_label("number input for Corrupt up to t").fill("1000")
    set_steps(page, 6)
    page.get_by_label("Seed").fill("7")
    run(page, 14)
    expect(page.locator("#notice")).to_contain_text("so it got: b cafe b no")
    expect(page.locator(".columns .column")).to_have_count(2)
    result = Comparison(playground, path, typed, ["absorbing", "gaussian"], 6, 1000, 7).result()
    for position in (0, 3, 9, 13):
        assert_shows(page, result, position)

    page.get_by_title("bag").click()
    page.get_by_label("number input for Steps").fill("1")
    run(page, 4)
    scrub(page, 0)
    assert pixels(panel(page, "absorbing", "canvas.state")) == np.asarray(Image.open(EXAMPLES["bag"])).tolist()


def test_bad_input_gets_a_message_and_the_result_stays(page, tmp_path):
    before, alert = pixels(panel(page, "uniform", "canvas.state")), page.locator("#notice [role=alert]")
    for sentence, message in (("", "The sentence is empty"), ("123 안녕 🙂", "no character that this model knows")):
        page.get_by_label("Sentence").fill(sentence)
        page.get_by_label("Sentence").press("Enter")
        expect(alert).to_contain_text(message)
    (tmp_path / "notes.png").write_text("not a picture")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload a picture").click()
    chooser.value.set_files(tmp_path / "notes.png")
    expect(alert).to_contain_text("not a picture")
    assert pixels(panel(page, "uniform", "canvas.state")) == before
    expect(page.get_by_title("t-shirt")).to_have_attribute("aria-pressed", "true")


def test_frames_stream_in_and_a_run_can_be_stopped(page):
    set_steps(page, 200)
    page.get_by_role("button", name="Run", exact=True).click()
    progress = page.locator(".viewer .progress")
    expect(progress).to_contain_text("of 402 frames")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#notice")).to_have_text("Stopped.")
    page.wait_for_timeout(500)
    made = progress.text_content()
    page.wait_for_timeout(1000)
    assert progress.text_content() == made != ""
    page.get_by_label("number input for Steps").fill("2")
    run(page, 6)
