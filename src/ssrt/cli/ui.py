"""`ssrt ui`."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import printable, say


def ui(
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="The port on 127.0.0.1.", show_default="8778, or else a free one"
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    shortcut: Annotated[
        bool,
        typer.Option("--shortcut", help="Only put a launcher in the system's menu."),
    ] = False,
    as_app: Annotated[
        bool,
        typer.Option(
            "--as-app", help="Show the page that is running already, if any, and stop once it is idle."
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    model: Annotated[Path | None, typer.Option(help="Weights to offer besides the bundled ones.")] = None,
    detail: options.Detail = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            help="Where the queue's files and results are kept.",
            show_default="with the user's other application data",
        ),
    ] = None,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Upscale and compare in a page that runs on this machine."""
    from ssrt.extras import need

    need("fastapi", "ui")
    need("uvicorn", "ui")
    if shortcut:
        from ssrt.web.launcher import add_launcher

        paths = {"model": model, "detail": detail, "folder": folder}
        given = {name: path and Path(path).absolute() for name, path in paths.items()}
        others = {"port": port, "engine": engine, "device": device, "precision": precision}
        chosen = (given | others | {"threads": threads, "window": window}).items()
        arguments = [f"--{name}={value}" for name, value in chosen if value not in (None, "auto")]
        arguments += ["--no-browser"] * (not browser)
        print(printable(str(add_launcher(arguments, overwrite=overwrite))))
        return
    from ssrt.web.access import address_if_running

    home = folder or need("platformdirs", "ui").user_data_path("ssrt", appauthor=False)
    if as_app and (running := address_if_running(home)):
        webbrowser.open(running)
        return
    from ssrt.jobs.request import Request
    from ssrt.web.options import Options
    from ssrt.web.server import Ready, serve

    own = str(model.absolute()) if model else None
    # Fail now, and not in the page's first job.
    options.open_upscaler(own, None, window, engine, device, precision, threads)
    started = Request(
        model=own,
        detail=detail and str(Path(detail).absolute()),
        engine=engine,
        device=device,
        precision=precision,
        threads=threads,
        window=window,
    )

    def on_ready(ready: Ready) -> None:
        print(ready.address, flush=True)
        say(f"The page is ready, and Ctrl-C stops it. Files stay in {ready.folder} until you remove them.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[ready.one_time_address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(port, Options(started), home, on_ready, stops_when_idle=as_app)
