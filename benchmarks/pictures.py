"""Redraw the pictures in docs/ from the bundled weights: python -m benchmarks.pictures. Needs Chromium."""

import shutil
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

import d3pm
from app.comparison import Playground
from app.page import build, launch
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


def screenshot(playground: Playground) -> None:
    demo = build(playground)
    launch(demo, server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(demo.local_url)
        page.locator(".heat .plot[data-shown]").nth(2).wait_for()
        page.screenshot(path=DOCS / "page.png")
    demo.close()


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    playground = Playground("cpu")
    samples(playground.models["picture"])
    screenshot(playground)
