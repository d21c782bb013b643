import os
import shutil
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from app.playground import Playground
from tests.servers import ROOT, app


@pytest.fixture(scope="session")
def playground():
    return Playground("cpu")


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The real entry point, in a process of its own."""
    with app([sys.executable, ROOT / "app.py", "--device", "cpu"], tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def server(served):
    return served[1]


@pytest.fixture(scope="session")
def context():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH: install it, or set CHROMIUM")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_context(viewport={"width": 1440, "height": 900})


def settle(page):
    page.wait_for_function("!document.querySelector('[aria-busy=true]')", timeout=120_000)


@pytest.fixture
def visit(context, server):
    """Opens the page with settings in its address. The console must stay clean, and no other host be asked."""
    complaints, asked = [], []

    def open_page(address=None, *, site=server, media=None, size=None, **settings):
        page = context.new_page()
        page.asked = asked
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or asked.append(request.url))
        page.emulate_media(**media or {})
        if size:
            page.set_viewport_size(size)
        page.goto(address or f"{site}/#{urlencode(settings)}")
        page.locator("[data-ready]").wait_for()
        settle(page)
        return page

    yield open_page
    for page in context.pages:
        page.close()
    assert complaints == []
    assert all(url.startswith("http://127.0.0.1:") for url in asked)
