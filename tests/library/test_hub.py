"""The real Hub client against a stand-in on loopback."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_POST(self):
        body, site = self.rfile.read(int(self.headers["Content-Length"])), self.server.site
        if self.path.endswith("/repos/create"):
            self.server.created.append(json.loads(body))
            self.answer({"url": f"{site}/me/tiny"})
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            self.answer({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]})
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            self.answer({"commitUrl": f"{site}/me/tiny/commit/{COMMIT}", "commitOid": COMMIT})
        else:
            self.answer({})

    def do_GET(self):
        content = self.server.files.get(self.path.rpartition("/")[2]) if self.path.startswith("/me/tiny/") else None
        self.answer(content or b"", 200 if content else 404)

    do_HEAD = do_GET

    def answer(self, content, status=200):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.site, server.files, server.created = f"http://127.0.0.1:{server.server_port}", {}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_push_then_load_gives_the_same_samples(hub, tiny_text, tmp_path):
    tiny_text.save(tmp_path / "saved")
    code = """
import d3pm
d3pm.load("saved", "cpu").push_to_hub("me/tiny")
print(d3pm.load("me/tiny", "cpu").sample(2, seed=0).tolist())
try:
    d3pm.load("me/other")
except FileNotFoundError as error:
    print(error)
"""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
        "HF_ENDPOINT": hub.site,
        "HF_TOKEN": "dummy",
        "HF_HOME": str(tmp_path / "home"),
        "HF_HUB_DISABLE_XET": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "PYTHONPATH": os.getcwd(),
    }
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    samples, missing = output.splitlines()
    assert json.loads(samples) == tiny_text.sample(2, seed=0).tolist()
    assert missing.startswith("me/other is not a folder, and the Hub did not supply it")
    assert sorted(hub.files) == ["README.md", "config.json", "model.safetensors"]
    assert hub.created[0].get("private") or hub.created[0]["visibility"] == "private"
