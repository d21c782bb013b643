"""Redraw the pictures in docs/ from the bundled weights: python -m benchmarks.pictures. Needs Chromium."""

import shutil
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

import d3pm
from app.jobs import Worker
from app.page import launch
from app.playground import Playground
from d3pm import grids
from train import evaluation

DOCS = Path(__file__).parents[1] / "docs"
COUNT, SIDE, MARGIN = 12, 56, 110


def samples(model: d3pm.Model) -> None:
    """The first samples of seed 0, a row for each corruption, at the library's defaults."""
    names = [*model.corruptions, *evaluation.OTHERS]
    sheet = Image.new("L", (MARGIN + COUNT * SIDE, len(names) * SIDE))
    for row, name in enumerate(names):
        ImageDraw.Draw(sheet).text((4, (row + 0.5) * SIDE), name, 255, anchor="lm", font_size=13)
        for i, x in enumerate(model.sample(COUNT, evaluation.corruption(model, name), seed=0)):
            sheet.paste(model.decode(x).resize((SIDE, SIDE), Image.Resampling.NEAREST), (MARGIN + i * SIDE, row * SIDE))
    sheet.save(DOCS / "samples.png", optimize=True)


def photographs(model: d3pm.Model) -> None:
    """A column for each class, and a row for each corruption."""
    rows = [
        model.sample(len(model.classes), name, labels=model.classes, guidance=2, seed=0) for name in model.corruptions
    ]
    grids.grid(model.codec, torch.cat(rows), len(model.classes)).save(DOCS / "cifar10.png", optimize=True)  # type: ignore[arg-type]


def screenshot(playground: Playground) -> None:
    demo = launch(Worker(playground), server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(demo.local_url)
        page.locator("#compare[aria-busy=false]").wait_for()
        page.wait_for_timeout(1000)  # the heatmaps catch up
        page.screenshot(path=DOCS / "page.png")
    demo.close()


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    playground = Playground("cpu")
    samples(playground.picture("fashion-mnist").model)
    photographs(playground.picture("cifar10").model)
    screenshot(playground)
