"""What a visitor does on the page, and what they see."""

import io
import time
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image

RGBA = "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.join()"
BOX = "element => element.getBoundingClientRect().toJSON()"
in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])


def settle(page):
    page.wait_for_function("!document.querySelector('[aria-busy=true]')", timeout=120_000)


def follow_link(page, **settings):
    """On a page that is already open."""
    page.evaluate(
        "hash => new Promise(done => { addEventListener('hashchange', () => done()); location.hash = hash })",
        urlencode(settings),
    )


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def panel(page, column, selector):
    return page.locator(f"#compare .column[data-name={column}] {selector}")


def scrub(page, position):
    page.locator("#compare").get_by_label("Clock").fill(str(position))


def retype(field, text, key="Enter"):
    """Key by key, since Firefox sends no change event for what `fill` puts in."""
    field.clear()
    field.press_sequentially(text)
    field.press(key)


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload").click()
    chooser.value.set_files(path)


def rgba(canvas, *shape):
    return np.array(canvas.evaluate(RGBA).split(","), int).reshape(*shape, 4)


def pixels(locator, side=28):
    rgb = rgba(locator, side, side)[..., :3]
    return (rgb[..., 0] if side == 28 else rgb).tolist()


def on_screen(page, locator):
    """Its pixels in a screenshot, as (height, width, 3)."""
    locator.evaluate("element => element.scrollIntoView({ block: 'center' })")
    box = locator.evaluate(BOX)
    edges = [round(box[edge]) for edge in ("left", "top", "right", "bottom")]
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB").crop(edges)).astype(int)


def eventually(page, condition):
    """For what is drawn a moment after it was asked for."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        page.wait_for_timeout(100)


def in_view(page, locator, above=None):
    """Whether all of it is in the window, and clear of what floats at the foot. It may be inside a frame."""
    box, size = locator.evaluate(BOX), page.viewport_size
    frame = page.evaluate("document.querySelector('iframe')?.getBoundingClientRect().top ?? 0")
    foot = frame + above.evaluate(BOX)["top"] if above else size["height"]
    top, bottom = round(frame + box["top"]), round(frame + box["bottom"])
    return 0 <= top < bottom <= foot and 0 <= box["left"] < box["right"] <= size["width"]
