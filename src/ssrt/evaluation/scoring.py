"""Scoring an upscaler on a data set, by the paper's protocol."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import fmean

import torch
from torch import Tensor

from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError, error_context
from ssrt.evaluation.agreement import agreement
from ssrt.evaluation.consistency import consistency, disparity_error
from ssrt.evaluation.crops import CropSheet
from ssrt.evaluation.lpips import lpips
from ssrt.evaluation.methods import Attempt
from ssrt.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from ssrt.progress import Progress, ignore, part
from ssrt.upscaler.upscaler import Upscaler

Method = Callable[[Scene, Progress], Attempt]

LEFT_MARGIN = 64
"""Columns that the `left` score leaves out: the right view does not see them."""


@dataclass(frozen=True)
class Score:
    """PSNR in dB, SSIM, and the measures that were asked for. The error in disparity is in pixels."""

    psnr: float
    ssim: float
    lpips: float | None = None
    disparity: float | None = None
    agreement: float | None = None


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
    """The reason for each scene that could not be scored."""


def score(picture: Tensor, truth: Tensor) -> Score:
    """Score (3, height, width) after clamping it, without rounding."""
    picture = picture.clamp(0, 1)
    return Score(psnr(picture, truth), ssim(picture, truth))


def _mean_of(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def mean(scores: Sequence[Score]) -> Score:
    """Average each measure."""
    psnrs, ssims, *others = zip(*map(astuple, scores), strict=True)
    return Score(fmean(psnrs), fmean(ssims), *map(_mean_of, others))


def score_scene(name: str, results: Tensor, truth: Tensor, metrics: Collection[str]) -> SceneScores:
    """Score two (2 views, 3, height, width)."""
    if min(truth.shape[-2:]) < SSIM_WINDOW:
        raise SSRTError(f"SSIM needs at least {SSIM_WINDOW} pixels a side")
    wide = truth.shape[-1] >= LEFT_MARGIN + SSIM_WINDOW
    cropped = score(results[0, ..., LEFT_MARGIN:], truth[0, ..., LEFT_MARGIN:]) if wide else None
    pair = replace(
        mean([*map(score, results, truth)]),
        lpips=fmean(map(lpips, results.clamp(0, 1), truth)) if "lpips" in metrics else None,
        disparity=disparity_error(results, truth) if "disparity" in metrics else None,
        agreement=agreement(results, truth) if "agreement" in metrics else None,
    )
    return SceneScores(name, pair, cropped, consistency(results, truth))


def evaluate(
    method: Method,
    scenes: list[Scene],
    metrics: Collection[str] = (),
    progress: Progress = ignore,
    sheet: CropSheet | None = None,
) -> Report:
    """Score each scene that can be scored. If none can, that is an error."""
    scored = []
    skipped = []
    for index, scene in enumerate(scenes):
        try:
            results, truth, inputs = method(scene, part(progress, index, len(scenes)))
            with error_context(scene.truth[0]):
                scored.append(score_scene(scene.name, results, truth, metrics))
        except SSRTError as error:
            skipped.append(str(error))
            continue
        if sheet and inputs is not None:
            sheet.add(scene.name, inputs[0], results[0], truth[0])
    if not scored:
        raise SSRTError(skipped[0])
    lefts = [each.left for each in scored if each.left]
    pair = mean([each.pair for each in scored])
    left = mean(lefts) if lefts else None
    return Report(pair, left, _mean_of([each.consistency for each in scored]), scored, skipped)


def psnr_and_stereo_gain(
    upscaler: Upscaler, scenes: list[Scene], look: Callable[[Scene, Attempt], None] = lambda *_: None
) -> tuple[float, float]:
    """Return the pair PSNR, and what it loses when each view is given itself as the other view, in dB."""
    together = []
    alone = []
    for scene in scenes:
        inputs, truth = scene.load(upscaler.scale)
        results = torch.stack(upscaler(inputs[0], inputs[1], 0))
        look(scene, Attempt(results, truth, inputs))
        for side, view in enumerate(results):
            together.append(psnr(view.clamp(0, 1), truth[side]))
            alone.append(psnr(upscaler(inputs[side], inputs[side], 0)[side].clamp(0, 1), truth[side]))
    return fmean(together), fmean(together) - fmean(alone)
