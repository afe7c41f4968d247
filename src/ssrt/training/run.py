"""A run's folder: its recipe, checkpoint, metrics and model."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from ssrt.errors import SSRTError, naming
from ssrt.files import check_writable, write_atomically
from ssrt.model import SSRT
from ssrt.schema import from_mapping
from ssrt.training.recipe import Recipe
from ssrt.weights.format import encode_weights
from ssrt.weights.pickles import load_plain

VERSION = 1
CHECKPOINT, MODEL, RECIPE, METRICS = "checkpoint.pt", "model.safetensors", "recipe.json", "metrics.jsonl"


@dataclass
class Run:
    """All that a run has reached. The checkpoint holds it whole; the other files are made from it."""

    folder: Path
    recipe: Recipe
    model: SSRT
    optimisers: list[torch.optim.Optimizer]
    step: int = 0
    metrics: list[dict[str, float]] = field(default_factory=list)

    def resume(self) -> None:
        """Take up the folder's checkpoint, if it has one. A run made by another recipe is refused."""
        outputs = [self.folder / name for name in (CHECKPOINT, MODEL, RECIPE, METRICS)]
        check_writable(outputs, overwrite=True)
        if (self.folder / CHECKPOINT).exists():
            self._restore(self.folder / CHECKPOINT)
        elif foreign := next((output for output in outputs if output.exists()), None):
            raise SSRTError(f"{foreign}: it exists, but there is no {CHECKPOINT} to resume from")

    def _restore(self, path: Path) -> None:
        with naming(path):
            state = load_plain(path)
            if not isinstance(state, dict) or not {"version", "recipe"} <= state.keys():
                raise SSRTError("not the checkpoint of an ssrt run")
            if (version := state["version"]) != VERSION:
                raise SSRTError(f"checkpoint format {version!r} is newer than this ssrt reads; upgrade ssrt")
            # Going through the class gives settings added since then their defaults.
            stored = asdict(from_mapping(Recipe, state["recipe"]))
            if changes := "; ".join(_differences(stored, asdict(self.recipe))):
                raise SSRTError(f"this run was started with another recipe ({changes})")
        self.model.load_state_dict(state["model"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.step, self.metrics = state["step"], state["metrics"]

    def save(self) -> None:
        """Write the folder's files."""
        state = {
            "version": VERSION,
            "recipe": asdict(self.recipe),
            "step": self.step,
            "metrics": self.metrics,
            "model": self.model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        checkpoint = io.BytesIO()
        torch.save(state, checkpoint)
        files = {
            CHECKPOINT: checkpoint.getvalue(),
            MODEL: encode_weights(self.model),
            RECIPE: json.dumps(state["recipe"], indent=2).encode(),
            METRICS: "".join(json.dumps(row) + "\n" for row in self.metrics).encode(),
        }
        write_atomically({self.folder / name: content for name, content in files.items()})


def _differences(before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in now.items():
        if isinstance(value, dict):
            yield from _differences(before[name], value, f"{prefix}{name}.")
        elif value != before[name]:
            yield f"{prefix}{name} was {before[name]!r} and is now {value!r}"
