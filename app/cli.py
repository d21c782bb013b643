"""The command that serves the page."""

import sys
from typing import Annotated

import typer

from .comparison import Playground
from .page import build, launch


def serve(
    device: Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")] = "auto",
    host: Annotated[
        str, typer.Option(envvar="GRADIO_SERVER_NAME", help="0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    browser: Annotated[bool | None, typer.Option(help="Open the page in a browser. Default: from a terminal.")] = None,
) -> None:
    """Compare uniform, absorbing and Gaussian corruption, forward and backward, on a picture and a sentence."""
    try:
        demo = build(Playground(device))
        launch(demo, server_name=host, server_port=port, inbrowser=sys.stdout.isatty() if browser is None else browser)
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")


def main() -> None:
    cli = typer.Typer(add_completion=False)
    cli.command()(serve)
    cli()
