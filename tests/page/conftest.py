import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from app.comparison import Playground

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def playground():
    return Playground("cpu")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The real entry point, in a process of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    folder = tmp_path_factory.mktemp("server")
    log = folder / "log"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GRADIO_")}
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", ROOT / "app.py", "--port", str(port), "--device", "cpu"],
            cwd=folder,
            stdout=output,
            stderr=output,
            env=environment | {"GRADIO_TEMP_DIR": str(folder / "uploads")},
        )
    try:
        deadline = time.monotonic() + 180
        while f"http://127.0.0.1:{port}" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on PATH: install it, or set CHROMIUM")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, server):
    """An open page. Every test also checks that the console stays clean and that no other host is asked."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.complaints, page.asked = [], []
    page.on("console", lambda message: message.type in ("error", "warning") and page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("request", lambda request: request.url.startswith(("data:", "blob:")) or page.asked.append(request.url))
    page.goto(server)
    expect(page.locator(".heat .plot[data-shown]")).to_have_count(3)
    yield page
    page.close()
    assert page.complaints == []
    assert all(url.startswith(server) for url in page.asked)
