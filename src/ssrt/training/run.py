"""A run's folder: its recipe, checkpoint, metrics and model."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from ssrt.errors import SSRTError, error_context
from ssrt.files import DRAFTS, check_writable, take_lock, write_atomically
from ssrt.model import SSRT
from ssrt.training.charts import Metrics, draw_plot
from ssrt.training.reading import as_recipe
from ssrt.training.recipe import FREE_TO_CHANGE, Recipe
from ssrt.weights.format import encode_weights
from ssrt.weights.pickles import load_plain

VERSION = 3
CHECKPOINT = "checkpoint.pt"
MODEL = "model.safetensors"
BEST = "best.safetensors"
CROPS = "crops"
RECIPE = "recipe.json"
METRICS = "metrics.jsonl"
PLOT = "plot.png"


@dataclass
class Run:
    """All that a run has reached. The checkpoint holds it whole; the other files are made from it."""

    recipe: Recipe
    data: str | None = None
    """A description of the training pictures, which a resumed run must match."""
    step: int = 0
    seconds: float = 0.0
    metrics: Metrics = field(default_factory=list)
    learner: dict[str, Any] | None = None
    """The `Trainer`'s state: weights and optimisers. The name is a key of stored checkpoints."""
    best: float | None = None
    """The validation's `merit` for the weights in `BEST`."""
    version: int = VERSION
    """The checkpoint format that the run began with, which decides what the names of bundled models mean."""

    @property
    def fraction_done(self) -> float:
        return self.recipe.fraction_done(self.step, self.seconds)


def open_run(folder: Path, recipe: Recipe) -> Run:
    """Return the run in a folder, or a new one if there is none. A run of another recipe is refused."""
    outputs = [folder / name for name in (CHECKPOINT, MODEL, BEST, RECIPE, METRICS, PLOT)]
    check_writable(outputs, overwrite=True)
    if not (folder / CHECKPOINT).exists():
        if foreign := next((output for output in outputs if output.exists()), None):
            raise SSRTError(f"{foreign}: it exists, but there is no {CHECKPOINT} to resume from")
        return Run(recipe)
    with error_context(folder / CHECKPOINT):
        state = load_plain(folder / CHECKPOINT)
        if not isinstance(state, dict) or not {"version", "recipe"} <= state.keys():
            raise SSRTError("not the checkpoint of an ssrt run")
        if (version := state["version"]) not in range(1, VERSION + 1):
            raise SSRTError(f"checkpoint format {version!r} is newer than this ssrt reads; upgrade ssrt")
        # The stored network has been deepened and widened already.
        stored = as_recipe(state["recipe"] | ({"deepen_to": None, "widen_to": None} if version < 3 else {}))
        if version == 1:
            from ssrt.migrations import with_renamed_models

            stored, recipe = map(with_renamed_models, (stored, recipe))
        if recipe.weights is None or version < 3:  # Earlier formats spelt these otherwise, or not at all.
            recipe = replace(recipe, model_changes=stored.model_changes)
        if recipe.weights is not None and stored.weights is not None:
            # The stored network is the one that the weights became.
            recipe = replace(recipe, model=recipe.applied_to(stored.model))
        if changes := "; ".join(_differences(asdict(stored), asdict(recipe))):
            raise SSRTError(f"this run was started with another recipe ({changes})")
    return replace(Run(**state), recipe=recipe)


def _differences(before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in now.items():
        if isinstance(value, dict):
            yield from _differences(before[name], value, f"{prefix}{name}.")
        elif value != before[name] and name not in FREE_TO_CHANGE:
            yield f"{prefix}{name} was {before[name]!r} and is now {value!r}"


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other trainers out of a folder, and clear away what a killed one was writing."""
    with error_context(folder, "cannot be written"):
        held = take_lock(folder / ".lock", "another process is training there")
    with held:
        for draft in folder.glob(DRAFTS):
            draft.unlink()
        yield


def save_run(folder: Path, run: Run, result: SSRT, *, is_best: bool = False) -> None:
    """Write the folder's files, with `result` as the model to use."""
    state = {**vars(run), "recipe": asdict(run.recipe)}
    checkpoint = io.BytesIO()
    torch.save(state, checkpoint)
    files = {
        CHECKPOINT: checkpoint.getvalue(),
        MODEL: (weights := encode_weights(result)),
        BEST: weights if is_best else None,
        RECIPE: json.dumps(state["recipe"], indent=2).encode(),
        METRICS: "".join(json.dumps(row) + "\n" for row in run.metrics).encode(),
        PLOT: draw_plot(run.metrics),
    }
    contents = {folder / name: content for name, content in files.items() if content is not None}
    write_atomically(contents, overwrite=True)
