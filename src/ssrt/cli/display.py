"""Results on stdout; progress and messages on stderr. Users' text is never read as markup."""

import json
import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

from ssrt.progress import Progress

# Control characters, line separators, and the surrogates that stand for bytes of an undecodable name.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape what would break a line or steer the terminal, as a file's name might."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(message: str) -> None:
    """Print one line on stderr, above the progress bar if there is one."""
    print(printable(message), file=sys.stderr)


class _Say(logging.Handler):
    """A logging handler that prints each distinct message once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


def show_log() -> None:
    """Show the package's notes and warnings, and not Pillow's, which repeat our errors."""
    logging.getLogger("PIL").handlers = [logging.NullHandler()]
    warnings.filterwarnings("ignore", module="PIL")
    logger = logging.getLogger("ssrt")
    logger.handlers = [_Say()]
    logger.setLevel(logging.INFO)


@contextmanager
def progress_bar(title: str, *, shown: bool = True) -> Iterator[Progress]:
    """Show a bar with the time left, only on a terminal and until the work ends."""
    with titled_bar(title, shown=shown) as (progress, _):
        yield progress


@contextmanager
def titled_bar(title: str, *, shown: bool = True) -> Iterator[tuple[Progress, Callable[[str], None]]]:
    """Yield a `progress_bar`, and a function that changes its title."""
    console = Console(stderr=True, soft_wrap=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
        speed_estimate_period=300,
    )
    with bar if shown and console.is_terminal else nullcontext():
        task = bar.add_task(title, total=1)
        yield (
            lambda fraction: bar.update(task, completed=fraction),
            lambda text: bar.update(task, description=printable(text)),
        )


def print_json(value: object) -> None:
    """Print strict JSON, in which an infinite score becomes null."""
    print(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print columns: the first aligned left, and the rest aligned right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
