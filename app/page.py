"""The Gradio app: it carries the page, whose script and markup are in static/, and the endpoint."""

from typing import Any

import gradio as gr
from starlette.middleware import Middleware

from . import endpoint, guards
from .jobs import Worker
from .routes import STATIC, routes

PARTS = ("head", "compare", "inspector", "design", "generate", "tour")
STYLES = ("page", "compare", "tabs")
START = "import(`${window.gradio_config.root}/playground/static/main.js`).then(({ start }) => start(element));"


def launch(worker: Worker, **options: Any) -> gr.Blocks:
    with gr.Blocks(title="D3PM Playground", analytics_enabled=False, fill_width=True, delete_cache=(600, 600)) as demo:
        markup = "".join((STATIC / f"{part}.html").read_text(encoding="utf-8") for part in PARTS)
        gr.HTML(html_template=markup, js_on_load=START, apply_default_css=False, elem_id="playground")
        endpoint.add(worker.playground)
    for block in demo.blocks.values():
        guards.refuse_downloads(block)
    demo.queue(max_size=20, api_open=False).launch(
        # Not `css`, which Gradio rewrites, cutting selectors apart at every comma.
        head="".join(f'<link rel="stylesheet" href="playground/static/{name}.css">' for name in STYLES),
        theme=gr.themes.Default(primary_hue="indigo", spacing_size="sm"),
        app_kwargs={"routes": routes(worker), "middleware": [Middleware(guards.Guard, demo.upload_file_set)]},
        max_file_size=f"{guards.MAX_UPLOAD_MB}mb",
        state_session_capacity=100,
        run_history=False,
        footer_links=["api"],
        ssr_mode=False,
        share=False,
        enable_monitoring=False,
        **options,
    )
    return demo
