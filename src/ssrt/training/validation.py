"""Scoring a run's weights on the validation set."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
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
            as_it_is = recipe.data.degradation == "bicubic" or (
                scene.inputs and recipe.data.takes_given_inputs
            )
            usable.append(scene if as_it_is else DegradedScene(scene.name, scene.truth, recipe=recipe))
    if not usable:
        raise SSRTError(f"{folder}: none of its scenes can be scored")
    return usable


def validate(model: SSRT, scenes: list[Scene], device: torch.device, precision: str) -> dict[str, float]:
    """Return the pair PSNR and the stereo gain, if there are any scenes."""
    if not scenes:
        return {}
    psnr, gain = psnr_and_stereo_gain(load(model, device=device, precision=precision), scenes)
    return {"psnr": psnr, "stereo_gain": gain}
