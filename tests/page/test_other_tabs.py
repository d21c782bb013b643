"""Design, Generate, the tour, and use without a mouse, on a phone or in the dark."""

import re

import numpy as np
import torch
from playwright.sync_api import expect

from app.designs import build
from app.requests import Design
from tests.page.looking import (
    eventually,
    follow_link,
    in_view,
    on_screen,
    panel,
    pixels,
    resize,
    retype,
    rgba,
    scrub,
    settle,
)

STALE, STOPPED = "Out of date: the settings have changed.", "Stopped: this result is unfinished."
UNNAMED = r"- (?:button|combobox|slider|textbox|spinbutton|checkbox|radio|img)(?::|$| \[).*"
# Text that is cut off, that lies outside the window, or that is printed over other text.
UNREADABLE = """(selector) => {
  const lines = [...document.querySelectorAll(selector)].flatMap((element) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range(), found = [];
    while (walker.nextNode()) {
      range.selectNodeContents(walker.currentNode);
      const text = walker.currentNode.data.trim(), room = element.getBoundingClientRect();
      if (text) found.push(...[...range.getClientRects()].map((box) => ({ text, box, room })));
    }
    return found;
  });
  const shared = (a, b, start, end) => Math.min(a[end], b[end]) - Math.max(a[start], b[start]);
  const overlap = (a, b) => shared(a, b, "left", "right") > 1 && shared(a, b, "top", "bottom") > 5;
  const outside = ({ box, room }) => box.left < room.left - 1 || box.right > Math.min(innerWidth, room.right + 1);
  const unreadable = (a) => outside(a) || lines.some((b) => a !== b && overlap(a.box, b.box));
  return lines.filter(unreadable).map(({ text }) => text);
}"""


def go(page, job):
    page.locator(f"[data-job={job}] .go").click()
    settle(page)
    return page.locator(f"[data-job={job}] .gallery")


def written(page, kind):
    """The numbers in the cells of one of the design's heatmaps."""
    return page.locator(f"#design .heat.{kind} .heatmap-label").all_text_contents()


def test_design_a_corruption_and_run_it(visit):
    page = visit(tab="design", steps=3, depth=1000)
    verdict, code, mark = (page.locator(f"#design {part}") for part in (".verdict", "code", ".mark"))
    before = written(page, "cumulative")
    page.get_by_role("button", name="Edit the matrix").click()
    retype(page.get_by_label("Move from 0 to 0"), "0.7375", "Tab")  # its value, unrounded
    expect(code).to_contain_text("d3pm.LowRank")
    settle(page)
    expect(verdict).to_contain_text("✓ It reaches its prior")
    eventually(page, lambda: len(written(page, "cumulative")) == 64)
    np.testing.assert_allclose(np.array(written(page, "cumulative"), float), np.array(before, float), atol=3e-3)
    page.get_by_role("button", name="Back to the sliders").click()
    page.locator("[data-key=schedule]").select_option("cosine")
    page.locator("[data-key=band]").fill("0.5")
    page.get_by_role("button", name="Edit the matrix").click()
    expect(page.get_by_label("Move from 0 to 0")).to_have_value("0.7375")
    page.get_by_role("button", name="Start again from the sliders").click()
    expect(code).to_contain_text("d3pm.Band")
    page.locator("#notice").get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Move from 0 to 0")).to_have_value("0.7375")

    follow_link(page, tab="design", steps=3, depth=1000, states=3)
    for key, value in (("uniform", "0"), ("gaussian", "0"), ("level", "1"), ("T", "20"), ("strength", "0.5")):
        page.locator(f"[data-key={key}]").fill(value)
    expect(code).to_contain_text("(0.5 * d3pm.schedules.inverse(20))")
    expect(verdict).to_contain_text("the bound is infinite. Some uniform noise gives a number")
    settle(page)
    exec(code.text_content(), names := {})
    bars = on_screen(page, page.locator("#design .prior .nsewdrag"))
    filled = np.ptp(bars[len(bars) // 2, [bars.shape[1] * n // 6 for n in (1, 3, 5)]], axis=1) > 50
    assert filled.tolist() == names["p"].prior.bool().tolist() == [False, False, True]

    page.get_by_role("button", name="Edit the matrix").click()
    retype(page.get_by_label("Move from 2 to 2"), "0", "Tab")
    expect(page.locator("#notice.problem")).to_contain_text("row 2 has none")
    expect(mark).to_have_text(STALE)
    expect(verdict).to_have_css("opacity", "0.45")
    retype(page.get_by_label("Move from 2 to 0"), "1", "Tab")
    expect(code).to_contain_text("[1.0, 0.0, 0.0],\n]")
    expect(mark).to_have_text("")
    page.get_by_role("button", name="Back to the sliders").click()
    page.locator("[data-key=strength]").fill("1")
    page.get_by_role("button", name="Run it beside").click()
    settle(page)
    expect(page.locator(".columns .name")).to_have_text(["Uniform", "Absorbing", "Gaussian", "Yours"])
    scrub(page, 4)
    assert np.unique(pixels(panel(page, "design", "canvas.state"))).tolist() == [255]
    page.get_by_label("Last frame").click()
    assert np.mean(pixels(panel(page, "design", "canvas.state"))) < 200


def test_generate_and_fill_in(visit, fashion):
    def mark(job):
        return page.locator(f"[data-job={job}] .mark")

    page = visit(tab="generate", noise="design", T=10, count=4, seed=3, sentence="it was a good day")
    page.get_by_label("Class").select_option("bag")
    page.get_by_label("Guidance").fill("1.5")
    page.locator("[data-key=top_p]").fill("0.9")
    expected = fashion.sample(4, build(Design(T=10), 256)[0], labels="bag", guidance=1.5, top_p=0.9, seed=3)
    assert [pixels(each) for each in go(page, "samples").locator("canvas").all()] == expected[..., 0].tolist()
    expect(mark("samples")).to_have_text("")
    page.get_by_label("Class").select_option("")
    expect(mark("samples")).to_have_text(STALE)

    easel, undo = page.locator("#generate .easel canvas"), page.locator("#undo")
    page.locator("#generate").get_by_role("button", name="Clear").click()
    easel.hover(position={"x": 40, "y": 84})
    page.mouse.down()
    easel.hover(position={"x": 130, "y": 84})
    page.mouse.up()
    stroke = rgba(easel, 28, 28)[..., 3] > 0
    assert stroke[14, 7:21].all()
    assert stroke.sum() < 70
    completed = torch.tensor([pixels(each) for each in go(page, "complete").locator("canvas").all()])
    assert completed[:, stroke].unique().tolist() == [0xE6]
    assert len(completed[:, ~stroke].unique()) > 50
    for spoil in (easel, page.get_by_role("button", name="sneaker")):
        spoil.click(position={"x": 10, "y": 10})
        expect(mark("complete")).to_have_text(STALE)
        undo.click()
        expect(mark("complete")).to_have_text("")
        assert (stroke == (rgba(easel, 28, 28)[..., 3] > 0)).all()
    page.get_by_role("tab", name="Design").click()
    page.locator("[data-key=band]").fill("0.5")
    page.get_by_role("tab", name="Generate").click()
    expect(mark("complete")).to_have_text(STALE)

    page.get_by_role("combobox", name="Corruption").select_option("uniform")
    page.get_by_role("button", name="Time them").click()
    expect(page.locator("[data-job=race] h3").first).to_be_visible()
    page.get_by_role("tab", name="Generate").press("ArrowLeft")
    page.keyboard.press("ArrowRight")
    expect(mark("race")).to_have_text(STOPPED)
    expect(page.locator("[data-job=race] h3", has_text=re.compile(r"100 steps: \d"))).to_have_count(0)

    page.get_by_label("Sentence with blanks").fill("The pre_ident")
    expect(go(page, "blanks").locator("p").first).to_have_text(re.compile("^The pre[a-z]ident$"))
    expect(page.locator("[data-job=blanks] h3")).to_contain_text("knows no capital letters, so it got: the pre_ident")
    titles = [re.compile(name) for name in ("BERT.*1 step", "Autoreg", "Absorbing")]
    expect(go(page, "orders").locator("h3")).to_have_text(titles)

    page.get_by_label("Blanks to fill in four orders").fill("the ______ said")
    orders = go(page, "unmasking").locator("> div")
    expect(orders.locator("h3")).to_contain_text(["Random", "Confidence", "Left to right", "remasking"])
    assert len({each.bounding_box()["y"] for each in orders.all()}) == 1
    line = on_screen(page, orders.nth(2).locator("p").first)
    blanks = orders.nth(2).locator("p").first.locator(".settled")
    expect(blanks.last).to_have_attribute("title", "Settled in step 6 of 6")
    left, width = (blanks.first.bounding_box()[key] for key in ("x", "width"))
    left -= orders.nth(2).bounding_box()["x"]
    shades = [np.median(line[2:-2, int(left + n * width) : int(left + (n + 1) * width), 1]) for n in range(6)]
    assert shades[0] > shades[3] > shades[5] + 20


def test_the_tour_keeps_its_sights_in_view_and_gives_the_settings_back(visit):
    own = {"tab": "design", "steps": 2, "columns": "uniform", "band": 0.25, "matrix": "1,2;3,4"}
    page = visit(**own, size={"width": 1280, "height": 800})
    tour = page.locator("#tour")
    page.get_by_role("button", name="Take the tour").click()
    for kind in ("step", "cumulative"):
        numbers = set(page.locator("[data-stop]:visible b").all_text_contents())
        eventually(page, lambda kind=kind, numbers=numbers: numbers <= set(written(page, kind)))
        page.keyboard.press("Enter")
    tour.get_by_role("button", name="Back").press("Enter")
    expect(tour.locator(".count")).to_contain_text("2 of")
    expect(tour.get_by_role("button", name="Back")).to_be_focused()
    page.wait_for_url(re.compile("stop=2"))
    page.reload()
    expect(tour.get_by_role("button", name="Next")).to_be_focused()
    ring = "[data-name=gaussian] figure:first-child .ring"
    for sights in (
        ["[data-name=absorbing] .heat:has([data-shown])"],
        [".now output:has-text('% left')", "[data-name=gaussian] .pictures"],
        ["#inspector[data-shown$=' 28']", ring],
        ["#inspector[data-shown$=' 60']", ring],
        ["#bits tr:has-text('test examples')"],
    ):
        page.keyboard.press("Enter")
        for sight in sights:
            expect(page.locator(sight).first).to_be_visible()
            eventually(page, lambda sight=sight: in_view(page, page.locator(sight).first, above=tour))
        assert page.locator("[data-stop]:visible math").bounding_box()["height"] > 10
    page.keyboard.press("Enter")
    expect(page.locator("#lab .reverse figcaption").nth(1)).to_have_text(re.compile(r"KL 1\.\d\d"))
    page.keyboard.press("Enter")
    eventually(page, lambda: in_view(page, page.locator("#lab .train .go"), above=tour))
    page.keyboard.press("Enter")
    expect(tour).to_be_hidden()
    expect(page.get_by_role("button", name="Take the tour")).to_be_focused()
    expect(page.get_by_label("Move from 1 to 0")).to_have_value("3")
    page.wait_for_url(lambda url: "stop" not in url and all(f"{key}=" in url for key in own))


def test_a_dark_phone_is_readable_and_every_control_has_a_name(visit):
    columns = "uniform:linear,absorbing:inverse,gaussian,design"
    page = visit(steps=1, at=2, depth=1000, T=10, columns=columns, pick="0,text,1", media={"color_scheme": "dark"})
    page.evaluate("document.querySelectorAll('details:not(#bits)').forEach(each => each.open = true)")
    for tab in ("compare", "design", "generate"):
        page.locator(f"[data-tab={tab}]").click()
        settle(page)
        for width in (390, 320):
            resize(page, width, 700)
            eventually(page, lambda width=width: page.evaluate("document.documentElement.scrollWidth") <= width)
            assert page.evaluate(UNREADABLE, f"#{tab} :is(.now, .transport, h2, figcaption, label, .story)") == []
        if tab != "generate":
            expect(page.get_by_role("img", name="Heatmap of ").first).to_be_visible()
            expect(page.locator(f"#{tab} .xtick text").last).to_have_css("fill", re.compile(r"rgb\(2\d\d, "))
        assert re.findall(UNNAMED, page.locator("#playground").aria_snapshot(), re.M) == []
    page.locator("[data-tab=design]").click()
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("#design .xtick text").last).to_have_css("fill", re.compile(r"rgb\(\d\d, "))


def test_the_keyboard_is_enough_even_before_plotly_and_nothing_moves_unasked(visit):
    held = []
    options = {
        "media": {"reduced_motion": "reduce"},
        "before": lambda page: page.route("**/plotly.min.js", lambda route: held.append(route)),
    }
    page = visit(steps=3, at=2, columns="uniform", **options)
    clock = page.locator("#compare").get_by_label("Clock")
    page.get_by_label("Sentence", exact=True).fill("a day")
    page.keyboard.press("Enter")
    expect(panel(page, "uniform", "p.guess")).to_have_text("a day")
    settle(page)
    page.wait_for_timeout(200)
    expect(clock).to_have_value("2")
    clock.press("ArrowRight")
    for key in ("Enter", "ArrowDown", "ArrowLeft"):
        panel(page, "uniform", "canvas.state").press(key)
    held[0].continue_()
    expect(page.locator("#inspector")).to_have_attribute("data-shown", f"0,picture,{15 * 28 + 13} 3")
    clock.press("Escape")
    expect(page.locator("#inspector")).to_be_hidden()
    expect(clock).to_be_focused()

    page.get_by_text("Columns, steps and seed").press("Enter")
    for number in (2, 3, 4):
        page.get_by_role("button", name="Add a column").press("Enter")
        expect(page.get_by_label(f"Corruption of column {number}")).to_be_focused()
    page.get_by_label("Remove column 4").focus()
    for label in ("Remove column 3", "Remove column 2", "Schedule of column 1"):
        page.keyboard.press("Enter")
        expect(page.get_by_label(label)).to_be_focused()

    page.get_by_role("tab", name="Compare").press("ArrowRight")
    page.keyboard.press("ArrowRight")
    easel = page.locator("#generate .easel canvas")
    for key in ["ArrowUp"] * 8 + ["Space"]:
        easel.press(key)
    assert rgba(easel, 28, 28)[[6, 0], 14, 3].tolist() == [0, 255]
