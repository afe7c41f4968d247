"""Scoring an upscaler on a data set, by the paper's protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from torch import Tensor

from ssrt.errors import SSRTError
from ssrt.evaluation.datasets import Scene
from ssrt.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from ssrt.progress import Progress, ignore, part
from ssrt.upscaler import Search, Upscaler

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


@dataclass(frozen=True)
class Report:
    """The means over the scenes, and the scenes."""

    pair: Score
    left: Score | None
    scenes: list[SceneScores]


def score(picture: Tensor, truth: Tensor) -> Score:
    """Score (3, height, width) after clamping it, without rounding."""
    picture = picture.clamp(0, 1)
    return Score(psnr(picture, truth), ssim(picture, truth))


def mean(scores: Sequence[Score]) -> Score:
    """The mean of each metric."""
    return Score(fmean(each.psnr for each in scores), fmean(each.ssim for each in scores))


def evaluate(
    upscaler: Upscaler, scenes: list[Scene], search: Search = 0, progress: Progress = ignore
) -> Report:
    """Enlarge and score each scene."""
    results = []
    for index, scene in enumerate(scenes):
        inputs, truth = scene.load(upscaler.scale)
        if min(truth.shape[-2:]) < SSIM_WINDOW:
            raise SSRTError(f"{scene.truth[0]}: SSIM needs at least {SSIM_WINDOW} pixels a side")
        left, right = upscaler(inputs[0], inputs[1], search, progress=part(progress, index, len(scenes)))
        wide = truth.shape[-1] >= LEFT_MARGIN + SSIM_WINDOW
        cropped = score(left[..., LEFT_MARGIN:], truth[0, ..., LEFT_MARGIN:]) if wide else None
        results.append(
            SceneScores(scene.name, mean([score(left, truth[0]), score(right, truth[1])]), cropped)
        )
    lefts = [result.left for result in results if result.left]
    return Report(mean([result.pair for result in results]), mean(lefts) if lefts else None, results)


def stereo_gain(upscaler: Upscaler, scenes: list[Scene]) -> float:
    """The pair PSNR that is lost when each view is given itself as the other view, in dB."""
    gains = []
    for scene in scenes:
        inputs, truth = scene.load(upscaler.scale)
        together = upscaler(inputs[0], inputs[1], 0)
        for side in (0, 1):
            alone = upscaler(inputs[side], inputs[side], 0)[side]
            gains.append(psnr(together[side].clamp(0, 1), truth[side]) - psnr(alone.clamp(0, 1), truth[side]))
    return fmean(gains)
