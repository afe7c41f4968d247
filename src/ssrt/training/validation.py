"""Scoring a run's weights on the validation set."""

import logging
from pathlib import Path

import torch

from ssrt.errors import SSRTError
from ssrt.evaluation.datasets import Scene
from ssrt.evaluation.discovery import find_scenes
from ssrt.evaluation.scoring import psnr_and_stereo_gain
from ssrt.model import SSRT
from ssrt.training.data.camera import CameraScene
from ssrt.training.recipe import Recipe
from ssrt.upscaler import load

log = logging.getLogger(__name__)


def validation_scenes(folder: Path, recipe: Recipe) -> list[Scene]:
    """The scenes that can be scored, with inputs made as the recipe makes them."""
    scale, usable = recipe.model.scale, []
    for scene in find_scenes(folder, scale):
        try:
            scene.load(scale)
        except SSRTError as error:
            log.warning("skipped %s", error)
        else:
            usable.append(
                CameraScene(scene.name, scene.truth) if recipe.data.degradation == "camera" else scene
            )
    if not usable:
        raise SSRTError(f"{folder}: none of its scenes can be scored")
    return usable


def validate(model: SSRT, scenes: list[Scene], device: torch.device, precision: str) -> dict[str, float]:
    """The pair PSNR and the stereo gain, if there are any scenes."""
    if not scenes:
        return {}
    psnr, gain = psnr_and_stereo_gain(load(model, device=device, precision=precision), scenes)
    return {"psnr": psnr, "stereo_gain": gain}
