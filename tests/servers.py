"""Servers that the tests set up on loopback: files to download, a stand-in for the Hub, and the app itself."""

import base64
import hashlib
import json
import os
import re
import site
import socket
import subprocess
import threading
import time
import uuid
import venv
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import httpx

CLIENT = httpx.Client(timeout=120, trust_env=False)
ROOT = Path(__file__).parents[1]
TOKEN = "dummy"


class Handler(BaseHTTPRequestHandler):
    def answer(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Length": len(content),
            "ETag": hashlib.sha1(content).hexdigest(),
            **headers,
        }.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Files(Handler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path.lstrip("/"))
        self.answer(content or b"", 200 if content else 404)

    do_HEAD = do_GET


class Hub(Handler):
    """`files` maps a repository to its files. Weights and pictures go by LFS, as on the real one.

    A repository is private unless it is in `public`. `faults` maps a part of a path to the status and headers that it
    gets. A repository in `xet` offers its weights by Xet, whose store, under /cas, always fails.
    """

    def failed(self):
        for part, (status, headers) in {"/cas/": (400, {}), **self.server.faults}.items():
            if part in self.path:
                self.answer(b"", status, **headers)
                return True
        return False

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        repo = re.search(r"me/[\w-]+|$", self.path)[0]
        if self.failed():
            return
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer({"error": "Invalid credentials in Authorization header"}, 403)
        elif self.path.endswith("/repos/create"):
            wanted = json.loads(body)
            server.asked.append(wanted)
            repo = f"me/{wanted['name']}"
            exists = repo in server.files  # and then its visibility stays as it is
            if not exists and not (wanted.get("private") or wanted.get("visibility") == "private"):
                server.public.add(repo)
            server.files.setdefault(repo, {})
            prefix = "spaces/" if wanted.get("type") == "space" else ""
            self.answer({"url": f"{server.site}/{prefix}{repo}"}, 409 if exists else 200)
        elif self.path.endswith("/hardware"):
            server.asked.append(json.loads(body))
            self.answer({"stage": "BUILDING"})
        elif "/preupload/" in self.path:
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = ["lfs" if path.endswith((".safetensors", ".png")) else "regular" for path in paths]
            files = [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in zip(paths, modes, strict=True)]
            self.answer({"files": files})
        elif self.path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            links = [each | {"actions": {"upload": {"href": f"{server.site}/lfs/{each['oid']}"}}} for each in objects]
            self.answer({"transfer": "basic", "objects": links})
        elif "/commit/" in self.path:
            for line in map(json.loads, body.splitlines()):
                value = line["value"]
                if line["key"] == "deletedFile":
                    del server.files[repo][value["path"]]
                elif line["key"] != "header":
                    content = (
                        server.blobs[value["oid"]] if line["key"] == "lfsFile" else base64.b64decode(value["content"])
                    )
                    server.files[repo][value["path"]] = content
            self.answer(
                {"commitUrl": f"{server.site}/{repo}/commit/{self.commit(repo)}", "commitOid": self.commit(repo)}
            )
        else:
            self.answer({})

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.failed():
            self.answer({})

    def do_GET(self):
        repo = re.search(r"me/[\w-]+|$", self.path)[0]
        files = self.server.files.get(repo)
        if self.failed():
            return
        if files is None:
            self.answer(b"", 404, X_Error_Code="RepoNotFound")
        elif re.fullmatch(f"/api/(models|spaces)/{repo}", urlsplit(self.path).path):
            self.answer({"id": repo, "private": repo not in self.server.public})
        elif "/revision/" in self.path:
            self.answer({"id": repo, "sha": self.commit(repo), "siblings": [{"rfilename": path} for path in files]})
        elif "/xet-" in self.path:
            url, expiry = f"{self.server.site}/cas", int(time.time()) + 3600
            headers = {"X_Xet_Cas_Url": url, "X_Xet_Access_Token": TOKEN, "X_Xet_Token_Expiration": expiry}
            self.answer({"casUrl": url, "accessToken": TOKEN, "exp": expiry}, **headers)
        elif self.path.endswith("/runtime"):
            self.answer({"stage": "RUNNING", "hardware": {"requested": "cpu-basic"}})
        elif "/tree/" in self.path:
            self.answer([{"type": "file", "path": path, "size": len(files[path]), "oid": "0"} for path in files])
        elif (name := unquote(urlsplit(self.path).path).partition("/resolve/")[2].partition("/")[2]) in files:
            headers = {"X_Repo_Commit": self.commit(repo)}
            if repo in self.server.xet and name.endswith(".safetensors"):
                headers["X_Xet_Hash"] = hashlib.sha256(files[name]).hexdigest()
                headers["X_Xet_Refresh_Route"] = f"{self.server.site}/api/models/{repo}/xet-read-token/main"
            self.answer(files[name], **headers)
        else:
            self.answer(b"", 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.commit(repo))

    do_HEAD = do_GET

    def commit(self, repo):
        return hashlib.sha1(b"".join(self.server.files[repo].values())).hexdigest()


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.site, server.files, server.blobs, server.asked = f"http://127.0.0.1:{server.server_port}", {}, {}, []
        server.public, server.xet, server.faults = set(), set(), {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def bare_environment(folder):
    """Python with this one's libraries. An editable install's hook is not run, so the clone is out of reach."""
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("libraries.pth").write_text("\n".join(site.getsitepackages()))
    assert subprocess.run([folder / "bin/python", "-c", "import d3pm"], cwd=folder, capture_output=True).returncode
    return folder / "bin"


@contextmanager
def app(command, folder, **variables):
    """The process and its address. It is told its port as a Space is."""
    port, log = free_port(), folder / "app.log"
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("GRADIO_", "HF_"))}
    environment |= {
        "GRADIO_TEMP_DIR": str(folder / "uploads"),
        "GRADIO_SERVER_PORT": str(port),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_CACHE": str(folder / "hub"),  # so that no large model is on disk
        "HF_HUB_OFFLINE": str(int("HF_ENDPOINT" not in variables)),  # and none is fetched, except from a stand-in
    }
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, env=environment | variables)
    try:
        deadline = time.monotonic() + 180
        while f"http://127.0.0.1:{port}" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield process, f"http://127.0.0.1:{port}"
        assert "A job failed" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()


def ask(address, path, body):
    """The answer to a job that skips the queue, or None if it is sent there."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    response = CLIENT.post(f"{address}/playground/{path}", content=content)
    return response.json() if response.content else None


@cache
def events(address):
    return {each["api_name"]: each["id"] for each in CLIENT.get(f"{address}/config").json()["dependencies"]}


class Call:
    """One event of Gradio's queue, in a session of its own, as the page's script makes it."""

    def __init__(self, address, name, request, **headers):
        self.api, self.session = f"{address}/gradio_api", {"session_hash": uuid.uuid4().hex}
        name, data = ("compare", request) if name == "/compare" else (f"job_{name}", [json.dumps(request)])
        self.event = self.session | {"fn_index": events(address)[name]}
        self.joined = CLIENT.post(f"{self.api}/queue/join", json=self.event | {"data": data}, headers=headers)
        self.heard = self._heard()

    def _heard(self):
        """Gradio's own messages. Closing this closes the connection, which in a shared pool could deadlock."""
        with closing(HTTPConnection(urlsplit(self.api).netloc, timeout=120)) as connection:
            connection.request("GET", f"/gradio_api/queue/data?session_hash={self.session['session_hash']}")
            with connection.getresponse() as stream:
                yield from (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))

    def until(self, kind):
        return next(message for message in self.heard if message["msg"] == kind)

    def batches(self):
        for message in self.heard:
            if message["msg"] == "process_generating":
                (value,) = message["output"]["data"]  # the first is whole, and each later one replaces it
                yield json.loads(value if isinstance(value, str) else value[0][2])
            elif message["msg"] == "process_completed" and not message["success"]:
                raise ValueError(message["output"]["error"])

    def messages(self):
        batches = list(self.batches())
        assert batches[-1]["done"]
        return [message for batch in batches for message in batch["messages"]]

    def cancel(self):
        CLIENT.post(f"{self.api}/cancel", json=self.event | self.joined.json())


def status(address):
    return CLIENT.get(f"{address}/playground/status").json()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
