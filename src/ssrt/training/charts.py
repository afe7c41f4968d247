"""A run's metrics as a plot and as TensorBoard events. A run goes on without either library."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from ssrt.extras import advice

log = logging.getLogger(__name__)

Metrics = list[dict[str, float]]

_PANELS = {
    "loss": "Training loss",
    "psnr": "Validation PSNR (dB)",
    "stereo_gain": "Stereo gain (dB)",
    "lpips": "Validation LPIPS",
}


def _is_installed(module: str, purpose: str) -> bool:
    if (found := find_spec(module)) is None:
        log.warning("for %s, get %s", purpose, advice(module, "train"))
    return found is not None


def draw_plot(metrics: Metrics) -> bytes | None:
    """Return a PNG file with a panel for the loss, and one for each validation figure that there is."""
    if not _is_installed("matplotlib", "the run's plot"):
        return None
    from matplotlib.figure import Figure

    names = [name for name in _PANELS if name == "loss" or any(name in row for row in metrics)]
    figure = Figure(figsize=(4.5 * len(names), 3.5), layout="constrained")
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False).flat, strict=True):
        rows = [row for row in metrics if name in row]
        axes.plot([row["step"] for row in rows], [row[name] for row in rows], marker=".")
        axes.set(title=_PANELS[name], xlabel="Step")
        axes.grid(alpha=0.3)
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()


@contextmanager
def event_log(folder: Path, resumed_step: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """Return a function that adds a row of metrics. Events that a killed run left past its step are void."""
    if not _is_installed("tensorboard", "the run's events"):
        yield lambda row: None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder.absolute()), purge_step=resumed_step + 1) as writer:

        def add(row: dict[str, float]) -> None:
            for name in row.keys() - {"step"}:
                writer.add_scalar(name, row[name], row["step"])
            writer.flush()

        yield add
