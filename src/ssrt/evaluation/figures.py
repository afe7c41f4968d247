"""Drawing an inspection."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from torch import Tensor

from ssrt.evaluation.inspection import Inspection

NAMES = ("attention", "transfer", "matches", "change")
PLOTTED_WINDOWS = 200
PLOTTED_CHANNELS = 4


def _panels(found: Inspection, title: str, rows: int, columns: int) -> tuple[Figure, list[Any]]:
    shape = float(np.clip(found.view.shape[1] / found.view.shape[2], 0.4, 1.5))
    figure = Figure(figsize=(6.4 * columns, (5.2 * shape + 0.6) * rows + 0.4), layout="constrained")
    figure.suptitle(title, fontsize=14)
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _map(axes: Any, title: str, values: Tensor, colours: str, **limits: float) -> None:
    """Draw a heat map. Without `limits`, its colours span the 1st to the 99th percentile."""
    low, high = np.quantile(values.numpy(), [0.01, 0.99])
    shown = axes.imshow(values.numpy(), cmap=colours, **{"vmin": low, "vmax": high} | limits)
    axes.figure.colorbar(shown, ax=axes, shrink=0.8)
    axes.set(title=title, xticks=[], yticks=[])


def _picture(axes: Any, found: Inspection) -> None:
    axes.imshow(found.view.permute(1, 2, 0).numpy())
    axes.set(title="Left view", xticks=[], yticks=[])


def _attention(found: Inspection) -> Figure:
    title = "Channel attention differs from window to window (the paper's Figure 14)"
    figure, panels = _panels(found, title, len(found.distances), 2)
    for (name, distances), chart, image in zip(
        found.distances.items(), panels[::2], panels[1::2], strict=True
    ):
        flat = distances.flatten(0, 1).numpy()
        windows = np.arange(len(flat))[:: -(-len(flat) // PLOTTED_WINDOWS)]
        for channel, line in enumerate(flat[windows].T[:PLOTTED_CHANNELS]):
            chart.plot(windows, line, ".-", linewidth=0.7, markersize=2, label=f"query {channel}")
        chart.set(title=f"{name.capitalize()}, first head", xlabel="Window", ylabel="Attention distance")
        chart.legend(ncols=PLOTTED_CHANNELS, fontsize=8)
        _map(image, "Query 0, by the window's place", distances[..., 0], "viridis")
    return figure


def _transfer(found: Inspection) -> Figure:
    figure, panels = _panels(found, "The first feature map that the first merge transfers (Figure 15)", 3, 2)
    for axes, (name, values) in zip(panels, found.transfers.items(), strict=True):
        _map(axes, name, values, "gray")
    return figure


def _matches(found: Inspection) -> Figure:
    figure, panels = _panels(found, "Where the first merge found the left view's patches", 2, 2)
    reach = max(float(found.matches["rows"].abs().max()), 1)
    _picture(panels[0], found)
    _map(panels[1], "Pixels further left in the right view", found.matches["disparity"], "turbo")
    _map(panels[2], "How well they match (cosine)", found.matches["cosine"], "magma", vmax=1)
    _map(panels[3], "Pixels further down", found.matches["rows"], "coolwarm", vmin=-reach, vmax=reach)
    return figure


def _change(found: Inspection) -> Figure:
    assert found.change is not None
    figure, panels = _panels(found, "How much the right view changed the left one's result", 1, 2)
    _picture(panels[0], found)
    _map(panels[1], f"Levels of 255; the mean is {found.change.mean():.2f}", found.change, "inferno", vmin=0)
    return figure


def draw(found: Inspection) -> dict[str, bytes]:
    """PNG files by name. A variant that lacks a kind of layer lacks its figure."""
    parts = (
        (_attention, found.distances),
        (_transfer, found.transfers),
        (_matches, found.matches),
        (_change, True),
    )
    files = {name: io.BytesIO() for name, (_, present) in zip(NAMES, parts, strict=True) if present}
    for name, (figure, _) in zip(NAMES, parts, strict=True):
        if name in files:
            figure(found).savefig(files[name], format="png", dpi=110)
    return {name: file.getvalue() for name, file in files.items()}
