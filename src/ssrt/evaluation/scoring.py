"""Scoring an upscaler on a data set, by the paper's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from ssrt.choices import Search, check_search
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.evaluation.consistency import consistency
from ssrt.evaluation.crops import CropSheet
from ssrt.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from ssrt.progress import Progress, ignore, part
from ssrt.upscaler.upscaler import Upscaler

LEFT_MARGIN = 64
"""Columns that the `left` score leaves out: the right view does not see them."""


@dataclass(frozen=True)
class Score:
    """PSNR in dB, and SSIM."""

    psnr: float
    ssim: float


@dataclass(frozen=True)
class SceneScores:
    """`pair` is the mean of both views. `left` is None for a scene too narrow to lose its margin."""

    name: str
    pair: Score
    left: Score | None
    consistency: float | None


@dataclass(frozen=True)
class Report:
    """The means over the scenes, and the scenes."""

    pair: Score
    left: Score | None
    consistency: float | None
    scenes: list[SceneScores]
    skipped: list[str]
    """Why each scene that is not among them could not be scored."""


def score(picture: Tensor, truth: Tensor) -> Score:
    """Score (3, height, width) after clamping it, without rounding."""
    picture = picture.clamp(0, 1)
    return Score(psnr(picture, truth), ssim(picture, truth))


def mean(scores: Sequence[Score]) -> Score:
    """The mean of each metric."""
    return Score(fmean(each.psnr for each in scores), fmean(each.ssim for each in scores))


def score_scene(
    upscaler: Upscaler, scene: Scene, search: Search, progress: Progress, sheet: CropSheet | None
) -> SceneScores:
    """Enlarge and score one scene."""
    inputs, truth = scene.load(upscaler.scale)
    if min(truth.shape[-2:]) < SSIM_WINDOW:
        raise SSRTError(f"{scene.truth[0]}: SSIM needs at least {SSIM_WINDOW} pixels a side")
    left, right = upscaler(inputs[0], inputs[1], search, progress=progress)
    wide = truth.shape[-1] >= LEFT_MARGIN + SSIM_WINDOW
    cropped = score(left[..., LEFT_MARGIN:], truth[0, ..., LEFT_MARGIN:]) if wide else None
    if sheet:
        sheet.add(scene.name, inputs[0], left, truth[0])
    pair = mean([score(left, truth[0]), score(right, truth[1])])
    return SceneScores(scene.name, pair, cropped, consistency(torch.stack([left, right]), truth))


def evaluate(
    upscaler: Upscaler,
    scenes: list[Scene],
    search: Search = 0,
    progress: Progress = ignore,
    sheet: CropSheet | None = None,
) -> Report:
    """Score each scene that can be scored. If none can, that is an error."""
    check_search(search)
    results, skipped = [], []
    for index, scene in enumerate(scenes):
        try:
            results.append(score_scene(upscaler, scene, search, part(progress, index, len(scenes)), sheet))
        except SSRTError as error:
            skipped.append(str(error))
    if not results:
        raise SSRTError(skipped[0])
    lefts = [result.left for result in results if result.left]
    agreements = [result.consistency for result in results if result.consistency is not None]
    pair, left = mean([result.pair for result in results]), mean(lefts) if lefts else None
    return Report(pair, left, fmean(agreements) if agreements else None, results, skipped)


def psnr_and_stereo_gain(upscaler: Upscaler, scenes: list[Scene]) -> tuple[float, float]:
    """The pair PSNR, and how much of it is lost when each view is given itself as the other view, in dB."""
    together, alone = [], []
    for scene in scenes:
        inputs, truth = scene.load(upscaler.scale)
        for side, view in enumerate(upscaler(inputs[0], inputs[1], 0)):
            together.append(psnr(view.clamp(0, 1), truth[side]))
            alone.append(psnr(upscaler(inputs[side], inputs[side], 0)[side].clamp(0, 1), truth[side]))
    return fmean(together), fmean(together) - fmean(alone)
