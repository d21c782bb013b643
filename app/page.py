"""The page's controls and events, and the `/compare` endpoint."""

import html
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
import plotly

from . import comparison as defaults
from . import heatmaps, pictures, stream
from .comparison import COLUMNS, Comparison, Playground

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(plotly.__file__).parent / "package_data" / "plotly.min.js"
MAX_UPLOAD = "40mb"
# The page and the endpoint share the processor, so they share one queue.
QUEUED: dict[str, Any] = {"concurrency_id": "models", "concurrency_limit": 2}
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}


def _static(*names: str) -> str:
    return "\n".join((STATIC / name).read_text(encoding="utf-8") for name in names)


def _notice(text: str, problem: bool = False) -> str:
    return f'<p role="alert" class="problem">{html.escape(text)}</p>' if problem else f"<p>{html.escape(text)}</p>"


def build(playground: Playground) -> gr.Blocks:
    model = playground.models["picture"]
    examples = {name: pictures.to_url(model, path) for name, path in pictures.EXAMPLES.items()}
    first = next(iter(examples))

    def run(picture: Any, *settings: Any) -> Iterator[tuple[Any, str]]:
        try:
            comparison = Comparison(playground, pictures.from_url(picture), *settings)
        except ValueError as error:
            yield gr.skip(), _notice(str(error), problem=True)
            return
        for text in stream.chunks(comparison):
            yield text, _notice(comparison.note)

    def accept(path: str) -> tuple[Any, str]:
        try:
            return pictures.to_url(model, path), _notice("Your picture is ready: grey, 28 × 28. Press Run.")
        except ValueError as error:
            return gr.skip(), _notice(str(error), problem=True)

    def compare(
        picture: str | None = None,
        sentence: str = defaults.SENTENCE,
        corruptions: Sequence[str] = tuple(COLUMNS),
        steps: int = defaults.STEPS,
        depth: int = defaults.DEPTH,
        seed: int = defaults.SEED,
        example: str = first,
    ) -> dict[str, Any]:
        """Corrupt a picture (or else the named example) and a sentence up to time `depth`, then rebuild them."""
        try:
            source = picture or pictures.EXAMPLES[example or first]
            return Comparison(playground, source, sentence, corruptions, steps, depth, seed).result()
        except ValueError as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None

    def entry(cell: Any) -> float | None:
        return heatmaps.entry(playground, cell)

    gr.set_static_paths([PLOTLY])
    with gr.Blocks(title="D3PM Playground", analytics_enabled=False, fill_width=True, delete_cache=(600, 600)) as demo:
        with gr.Row(elem_id="masthead"):
            gr.HTML(_static("title.html"), scale=0)
            notice = gr.HTML(_notice(""), elem_id="notice")
        with gr.Row(elem_id="controls"):
            with gr.Column(scale=0, min_width=300, elem_id="picture"):
                picker = gr.HTML(
                    examples[first],
                    html_template='<div class="picker" role="group" aria-label="Picture"></div>',
                    js_on_load=_static("picker.js"),
                    examples=examples,
                )
                upload = gr.UploadButton("Upload a picture", size="sm", elem_id="upload")
            sentence = gr.Textbox(defaults.SENTENCE, label="Sentence", max_lines=1, scale=4, min_width=280)
            choices = [(name.capitalize(), name) for name in COLUMNS]
            corruptions = gr.CheckboxGroup(choices, value=list(COLUMNS), label="Corruptions", scale=0, min_width=330)
            depth = gr.Slider(
                1, playground.num_steps, defaults.DEPTH, step=1, label="Corrupt up to t", scale=2, min_width=230
            )
            with gr.Column(scale=0, min_width=80, elem_id="buttons"):
                start, stop = gr.Button("Run", variant="primary", size="md"), gr.Button("Stop", size="sm")
        opening = run(examples[first], defaults.SENTENCE, list(COLUMNS), defaults.STEPS, defaults.DEPTH, defaults.SEED)
        viewer = gr.HTML(
            deque(opening, maxlen=1)[0][0],
            html_template=_static("viewer.html"),
            js_on_load=_static("plots.js", "panels.js", "clock.js"),
            head=f'<script src="gradio_api/file={html.escape(PLOTLY.as_posix())}"></script>',
            server_functions=[entry],
            apply_default_css=False,
            elem_id="viewer",
        )
        with gr.Accordion("Steps and seed", open=False, elem_id="more"), gr.Row():
            steps = gr.Slider(1, defaults.MAX_STEPS, defaults.STEPS, step=1, label="Steps", info="Each way.")
            seed = gr.Number(defaults.SEED, label="Seed", info="The same seed gives the same frames.")

        settings = [sentence, corruptions, steps, depth, seed]
        triggers = [start.click, sentence.submit, seed.submit]
        running = gr.on(triggers, run, [picker, *settings], [viewer, notice], **QUEUED, **PRIVATE)
        stop.click(lambda: _notice("Stopped."), None, notice, cancels=[running], queue=False, **PRIVATE)
        upload.upload(accept, upload, [picker, notice], **PRIVATE)
        gr.Button(visible=False).click(
            compare,
            [gr.File(visible=False), *settings, gr.Dropdown(list(examples), value=first, visible=False)],
            gr.JSON(visible=False),
            api_name="compare",
            **QUEUED,
        )
    for block in demo.blocks.values():
        _refuse_downloads(block)
    return demo.queue(max_size=20)


def _refuse_downloads(block: Any) -> None:
    """Gradio fetches any address that is sent in place of a file, and has no setting against it."""
    keep = block.async_move_resource_to_block_cache

    async def uploads_only(path: str) -> str | None:
        if urlsplit(path).scheme in ("http", "https"):
            raise gr.Error("Send the picture itself: this server fetches no addresses.", print_exception=False)
        return await keep(path)

    block.async_move_resource_to_block_cache = uploads_only


def launch(demo: gr.Blocks, **options: Any) -> None:
    demo.launch(
        css=_static("page.css"),
        theme=gr.themes.Default(primary_hue="indigo", spacing_size="sm"),
        max_file_size=MAX_UPLOAD,
        run_history=False,
        footer_links=["api"],
        ssr_mode=False,
        share=False,
        **options,
    )
