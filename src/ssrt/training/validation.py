"""Scoring a run's weights on the validation set."""

import logging
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.evaluation.crops import CropSheet
from ssrt.evaluation.lpips import lpips
from ssrt.evaluation.methods import Attempt
from ssrt.evaluation.scoring import psnr_and_stereo_gain
from ssrt.model import SSRT
from ssrt.training.data.degradation import degrade
from ssrt.training.recipe import Recipe
from ssrt.upscaler.upscaler import load

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class DegradedScene(Scene):
    """A scene whose inputs are made as the recipe makes them, by draws that depend only on its name."""

    recipe: Recipe

    def load(self, scale: int) -> tuple[Tensor, Tensor]:
        truth = super().load(scale)[1]
        random = np.random.default_rng([ord(letter) for letter in self.name])
        return degrade((255 * truth).round().contiguous(), self.recipe, random) / 255, truth


def validation_scenes(folder: Path, recipe: Recipe) -> list[Scene]:
    """Return the scenes that can be scored, with inputs made as the recipe makes them."""
    scale = recipe.model.scale
    usable = []
    for scene in find_scenes(folder, scale):
        try:
            scene.load(scale)
        except SSRTError as error:
            log.warning("skipped %s", error)
        else:
            as_it_is = recipe.data.degradation == "bicubic" or scene.inputs
            usable.append(scene if as_it_is else DegradedScene(scene.name, scene.truth, recipe=recipe))
    if not usable:
        raise SSRTError(f"{folder}: none of its scenes can be scored")
    return usable


def validate(
    model: SSRT, scenes: list[Scene], recipe: Recipe, device: torch.device, precision: str, sheet: CropSheet
) -> dict[str, float]:
    """Return the pair PSNR, the stereo gain and, if the recipe trains on it, the left views' LPIPS."""
    distances = []

    def look(scene: Scene, attempt: Attempt) -> None:
        assert attempt.inputs is not None
        sheet.add(scene.name, attempt.inputs[0], attempt.results[0], attempt.truth[0])
        if recipe.loss.perceptual:
            distances.append(lpips(attempt.results[0].clamp(0, 1).to(device), attempt.truth[0]))

    psnr, gain = psnr_and_stereo_gain(load(model, device=device, precision=precision), scenes, look)
    return {"psnr": psnr, "stereo_gain": gain} | ({"lpips": fmean(distances)} if distances else {})


def merit(scores: dict[str, float]) -> float:
    """Return the figure by which weights are the best: the lowest LPIPS, or else the highest PSNR."""
    return -scores["lpips"] if "lpips" in scores else scores["psnr"]
