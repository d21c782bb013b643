"""What makes a Gradio server fit to be public: limits on bodies and on disk, and no files served or fetched."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_UPLOAD_MB, MAX_GIF_MB, MAX_BODY_MB, MAX_DISK_MB = 40, 16, 1, 1000
UNUSED = ("/gradio_api/file", "/gradio_api/proxy", "/gradio_api/process_recording", "/gradio_api/deep_link")


class Guard:
    """ASGI middleware. `uploads` is the live set of files that Gradio keeps for the `/compare` endpoint."""

    def __init__(self, app: ASGIApp, uploads: Collection[str]) -> None:
        self.app, self.uploads = app, uploads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = (
            self._refusal(scope["path"], scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        )
        await (JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self.app)(scope, receive, send)

    def _refusal(self, path: str, method: str, headers: Headers) -> tuple[int, str] | None:
        if any(unused in path for unused in UNUSED):
            return 404, "This server hands out no files."
        if method in ("GET", "HEAD"):
            return None
        if "transfer-encoding" in headers:
            return 411, "Say how long the request is."
        limit = MAX_UPLOAD_MB if path.endswith("/upload") else MAX_GIF_MB if path.endswith("/gif") else MAX_BODY_MB
        if int(headers.get("content-length", 0)) > (limit << 20) + 4096:
            return 413, f"That is too large: the limit is {limit} MB."
        if path.endswith("/gradio_api/upload") and self._disk() > MAX_DISK_MB << 20:
            return 503, "The server is busy with other uploads. Please try again in a few minutes."
        return None

    def _disk(self) -> int:
        total = 0
        for path in list(self.uploads):
            with suppress(OSError):
                total += os.path.getsize(path) + (1 << 16)  # so that their number is bounded too
        return total


def refuse_downloads(block: Any) -> None:
    """Gradio fetches any address that is sent in place of a file, and has no setting against it."""
    keep = block.async_move_resource_to_block_cache

    async def uploads_only(path: str) -> str | None:
        if urlsplit(path).scheme in ("http", "https"):
            raise gr.Error("Send the picture itself: this server fetches no addresses.", print_exception=False)
        return await keep(path)

    block.async_move_resource_to_block_cache = uploads_only
