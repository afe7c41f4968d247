"""A run's metrics as a plot and as TensorBoard events. Both libraries are slow, so are imported on use."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

Metrics = list[dict[str, float]]

_PANELS = {"loss": "Training loss", "psnr": "Validation PSNR (dB)", "stereo_gain": "Stereo gain (dB)"}


def draw_plot(metrics: Metrics) -> bytes:
    """Return a PNG file with a panel for the loss, and one for each validation figure that there is."""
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
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder.absolute()), purge_step=resumed_step + 1) as writer:

        def add(row: dict[str, float]) -> None:
            for name in row.keys() - {"step"}:
                writer.add_scalar(name, row[name], row["step"])
            writer.flush()

        yield add
