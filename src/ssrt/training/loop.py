"""The training loop."""

import logging
import time
from pathlib import Path
from statistics import fmean

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.errors import SSRTError
from ssrt.evaluation.datasets import Scene, find_scenes
from ssrt.evaluation.scoring import evaluate, stereo_gain
from ssrt.model import SSRT
from ssrt.progress import Progress, ignore
from ssrt.training.initialise import initial_model
from ssrt.training.optimisers import build_optimisers, learning_rate
from ssrt.training.patches import Patches
from ssrt.training.recipe import Recipe
from ssrt.training.run import MODEL, Run
from ssrt.upscaler import load

log = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Path,
    folder: Path,
    *,
    validation: Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    progress: Progress = ignore,
) -> Path:
    """Train in `folder`, from its checkpoint if it has one, and return the path of the final weights."""
    chosen = choose_device(device)
    in_bf16 = choose_precision(precision, chosen) == "bf16"
    scenes = find_scenes(validation, recipe.model.scale) if validation else []
    model = initial_model(recipe).to(chosen)
    run = Run(folder, recipe, model, build_optimisers(model, recipe.optimiser))
    run.resume()
    patches = Patches(data, recipe)
    if run.step:
        log.info("%s: resuming after step %d of %d", folder, run.step, recipe.steps)
    run.save()
    while run.step < recipe.steps:
        losses, start = [], time.perf_counter()
        for _ in range(min(recipe.checkpoint_every, recipe.steps - run.step)):
            inputs, truth = (each.to(chosen) for each in patches.batch(run.step))
            losses.append(_step(run, inputs, truth, in_bf16))
            progress(run.step / recipe.steps)
        row = {"step": run.step, "loss": fmean(losses), "seconds": time.perf_counter() - start}
        run.metrics.append(row | _validate(model, scenes, chosen))
        run.save()
        log.info("%s", "  ".join(f"{name} {round(value, 4)}" for name, value in run.metrics[-1].items()))
    return folder / MODEL


def _step(run: Run, inputs: Tensor, truth: Tensor, in_bf16: bool) -> float:
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=in_bf16):
        left, right = run.model(*inputs.chunk(2))
    true_left, true_right = truth.chunk(2)
    loss = F.l1_loss(left, true_left) + F.l1_loss(right, true_right)
    loss.backward()
    gradients = [weight.grad for weight in run.model.parameters() if weight.grad is not None]
    if not (loss + torch.nn.utils.get_total_norm(gradients)).isfinite():
        raise SSRTError(f"{run.folder}: training diverged at step {run.step + 1}; try a lower rate")
    for optimiser in run.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = learning_rate(run.recipe.optimiser, run.step, run.recipe.steps)
        optimiser.step()
        optimiser.zero_grad()
    run.step += 1
    return loss.item()


def _validate(model: SSRT, scenes: list[Scene], device: torch.device) -> dict[str, float]:
    if not scenes:
        return {}
    upscaler = load(model, device=device, precision="fp32")
    return {"psnr": evaluate(upscaler, scenes).pair.psnr, "stereo_gain": stereo_gain(upscaler, scenes)}
