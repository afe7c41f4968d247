"""`ssrt ui`."""

import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import say


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1.", show_default="a free one")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    model: Annotated[Path | None, typer.Option(help="Weights to offer besides the bundled ones.")] = None,
    engine: options.Engine = options.Engines.auto,
    device: options.Device = "auto",
    precision: options.Precision = options.Precisions.auto,
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Upscale and compare in a page that runs on this machine."""
    from ssrt.extras import need

    need("fastapi", "ui")
    need("uvicorn", "ui")
    from ssrt.jobs.models import Models
    from ssrt.web.routes import Choice
    from ssrt.web.server import CHOICES, serve

    own = str(model) if model else None
    load = partial(options.open_upscaler, engine=engine, device=device, precision=precision, threads=threads)
    first = load(own, None, window)  # What cannot run is refused now, and not in the page.
    choices = [Choice(model.name, own, [first.scale]), *CHOICES] if model else CHOICES

    def make_models(name: str | None, scale: int) -> Models:
        return Models(name, partial(load, scale=scale, window=window if name == own else None))

    def on_ready(address: str) -> None:
        print(address, flush=True)
        say("The page is ready. Ctrl-C stops it, and deletes its temporary files.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(port, choices, make_models, on_ready)
