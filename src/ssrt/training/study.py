"""Studies: variants of one recipe, each trained with the same budget, then measured side by side."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import torch

from ssrt.errors import SSRTError, error_context
from ssrt.evaluation.methods import Model
from ssrt.evaluation.scoring import evaluate, psnr_and_stereo_gain
from ssrt.evaluation.timing import seconds_for
from ssrt.model.operations import count_operations
from ssrt.progress import Progress, ignore, part
from ssrt.schema import require
from ssrt.training.loop import Resources, train
from ssrt.training.reading import STUDIES, Table, as_recipe, changed, read_table, with_block_changes
from ssrt.training.recipe import Recipe
from ssrt.training.run import MODEL, Run, open_run
from ssrt.training.validation import validation_scenes
from ssrt.upscaler.upscaler import load
from ssrt.weights.storage import load_weights

log = logging.getLogger(__name__)

SIDE = 256
"""The side of the square pair on which operations and time are measured, as in the paper's Table 3."""


@dataclass(frozen=True)
class Finding:
    """What a variant costs, and its pair scores on the validation set."""

    name: str
    parameters: int
    gflop: float
    seconds: float
    steps: int
    psnr: float
    ssim: float
    stereo_gain: float


def read_study(name: str, changes: Table) -> dict[str, Recipe]:
    """Return each variant's recipe in a bundled study or a TOML file, with `changes` laid over them all."""
    shared = read_table(name, STUDIES)
    recipes = {}
    with error_context(name):
        variants = shared.pop("variants", None)
        if not (isinstance(variants, dict) and variants):
            raise SSRTError("a study needs a [variants.NAME] table for each variant")
        for title, own in variants.items():
            # A variant's name becomes a folder's, on file systems that ignore case too.
            plain = re.fullmatch(r"[a-z0-9][a-z0-9_+-]{0,99}", title) is not None
            require(plain, "a variant's name", title, "made of a to z, digits, _, + and -")
            with error_context(f"[variants.{title}]"):
                require(isinstance(own, dict), "it", own, "a table of settings")
                if common := sorted(own.keys() & {"steps", "minutes", "weights", "layers"}):
                    raise SSRTError(f"all variants share their {common[0]}; set that at the top of the file")
                recipes[title] = as_recipe(changed(with_block_changes(shared, own), changes))
    return recipes


def run_study(
    variants: dict[str, Recipe], folder: Path, resources: Resources, progress: Progress = ignore
) -> list[Finding]:
    """Train each variant in a subfolder, or resume it there. Only the leading process gets the findings."""
    # A folder that would be refused is refused now, not after days spent on the variants before it.
    resources.processes.from_leader(
        lambda: [open_run(folder / name, each).step for name, each in variants.items()]
    )
    runs = {}
    for index, (name, recipe) in enumerate(variants.items()):
        log.info("variant %s, %d of %d", name, index + 1, len(variants))
        runs[name] = train(recipe, folder / name, resources, part(progress, index, len(variants)))
    return [
        _measure(folder / name, run, resources) for name, run in runs.items() if resources.processes.leads
    ]


def _measure(folder: Path, run: Run, resources: Resources) -> Finding:
    assert resources.validation is not None
    model = load_weights(folder / MODEL)
    device = resources.processes.device
    upscaler = load(model, device=device, precision=resources.precision)
    scenes = validation_scenes(resources.validation, run.recipe)
    score = evaluate(Model(upscaler), scenes).pair
    _, gain = psnr_and_stereo_gain(upscaler, scenes)
    left, right = torch.rand(2, 3, SIDE, SIDE, device=device)
    return Finding(
        name=folder.name,
        parameters=sum(weight.numel() for weight in model.parameters()),
        gflop=count_operations(model.config, SIDE, SIDE) / 1e9,
        seconds=min(seconds_for(lambda: upscaler(left, right, 0), device) for _ in range(2)),
        steps=run.step,
        psnr=score.psnr,
        ssim=score.ssim,
        stereo_gain=gain,
    )
