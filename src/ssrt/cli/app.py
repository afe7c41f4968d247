"""The `ssrt` program: its commands, and how it ends."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from ssrt.cli import bench, demo, export, info, inspection, scoring, training, ui, upscaling
from ssrt.cli.display import say, show_log
from ssrt.errors import SSRTError, is_out_of_memory
from ssrt.extras import IS_APP

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(upscaling.upscale)
app.command()(ui.ui)
app.command()(info.info)
app.command()(demo.demo)
_RESEARCH = "For researchers"
app.command("eval", rich_help_panel=_RESEARCH)(scoring.evaluate)
for _command in (training.train, training.study, inspection.inspect, bench.bench, export.export):
    app.command(rich_help_panel=_RESEARCH)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ssrt {version('ssrt')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Enlarge a left and a right view together, each borrowing detail from the other."""


def _skip_last_collection() -> None:
    """Save Python from searching all of torch's objects for garbage as it ends.

    Triton would report what is left as leaks, so it gets its collection.
    """
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: with 0, with 1 after one line on bad input, or with 2 on wrong usage."""
    show_log()
    # Paths are printed as the file system spells them, where a Windows pipe would take an old code page.
    encoding = None if os.environ.get("PYTHONIOENCODING") else sys.getfilesystemencoding()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if arguments is None:  # Treat SIGTERM like Ctrl-C, so that drafts are removed and workers are stopped.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        atexit.register(_skip_last_collection)
    try:
        app(arguments, prog_name="ssrt")
    except SSRTError as error:
        say(f"ssrt: {error}")
        sys.exit(1)
    except ModuleNotFoundError as error:
        if not IS_APP:
            raise
        say(f"ssrt: the app lacks {error.name}; for the researchers' commands, install ssrt itself")
        sys.exit(1)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        say("ssrt: memory ran out")
        sys.exit(1)
