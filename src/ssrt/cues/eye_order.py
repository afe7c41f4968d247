"""Telling from two views which is the left."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssrt.cues.classifiers import RECEPTIVE_FIELD, patch_logits
from ssrt.cues.disparity import Disparity, at_matches, estimate_disparity, level_pair
from ssrt.cues.filters import box_blur
from ssrt.cues.squeeze import measure_uprightness
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import find_matches, working_copies
from ssrt.media.layouts import Pixels

WORKING_PIXELS = 400_000
SECOND_SCALE = 0.65
"""Outlines that leave doubt are judged again at this fraction of the size, where larger ones fit a patch."""
CONFIDENT_LOGIT = 3
"""Patches with less than this are noise, as on flat ground. Twice this counts in full."""
GROUND_WEIGHT = 6
MOST_GROUND = 4
"""The most that the ground can add to the score, so that clear outlines always stop it from deciding."""
UPRIGHT_TRUST = (-0.6, 0, 0.7), (0, 0.55, 1)
"""Values of `uprightness`, and the share of its weight that the ground has at each."""
SURE = 3


class OrderCues(NamedTuple):
    """Signs of the order. The first two are positive if the first view is the left."""

    occlusion: float = 0
    """The classifier's verdict on outlines, which move with the nearer surface, in standard errors."""
    ground: float = 0
    """The rank correlation of disparity with the row, since things lower in a picture are usually nearer."""
    uprightness: float = 0
    """A logit that the picture is upright, as the ground's sign assumes."""


class Verdict(NamedTuple):
    is_reversed: bool
    is_sure: bool


def order_features(disparity: Disparity) -> Values:
    """Return the classifier's input, (2 views, height, width, 8), taking each view in turn for the left."""
    greys, textures, values, is_consistent = disparity
    nearness = values * np.array([1, -1], np.float32)[:, None, None]
    relief = nearness - box_blur(nearness, 3)
    mismatch = np.abs(textures - at_matches(textures, values))
    shading = (greys - box_blur(greys, 6)) / (greys.std() + 0.02)
    edges = np.log(np.hypot(*np.gradient(greys, axis=(1, 2))) + 0.004)
    edges -= box_blur(edges, 3)
    fine, coarse = np.tanh(4 * relief), np.tanh(relief / 2)
    planes = [textures, mismatch, fine, coarse, ~is_consistent, shading, edges, 2 * edges * coarse]
    return np.stack(planes, axis=-1, dtype=np.float32)


def measure_order(first: Pixels, second: Pixels, pixel_aspect: float = 1) -> OrderCues:
    """Measure the cues. Views that do not match give zeros."""
    views = working_copies(first, second, WORKING_PIXELS)
    pair = level_pair(views, find_matches(views, pixel_aspect))
    if pair is None or SECOND_SCALE * min(pair.greys.shape[1:]) < RECEPTIVE_FIELD + 1:
        return OrderCues()
    disparity = estimate_disparity(pair)
    logits = _outline_logits(disparity)
    smaller = pair.shrunk(SECOND_SCALE)
    if abs(_standard_score(logits)) < SURE + MOST_GROUND / 2:
        logits = np.concatenate([logits, _outline_logits(estimate_disparity(smaller))])
    return OrderCues(_standard_score(logits), _ground_cue(disparity), measure_uprightness(smaller.greys[0]))


def _outline_logits(disparity: Disparity) -> Values:
    """Return each patch's logit that the first view is the left. Exchanging the views negates them."""
    as_given, exchanged = (patch_logits("eye_order", each).ravel() for each in order_features(disparity))
    return np.concatenate([as_given, -exchanged])


def decide_order(frames: Sequence[OrderCues]) -> Verdict:
    """Weigh the cues of a photo, or of some frames of a video."""
    occlusion, ground, uprightness = np.mean([each for each in frames if any(each)] or [OrderCues()], axis=0)
    trust = np.interp(uprightness, *UPRIGHT_TRUST)
    score = occlusion + trust * np.clip(GROUND_WEIGHT * ground, -MOST_GROUND, MOST_GROUND)
    return Verdict(bool(score < 0), bool(abs(score) >= SURE))


def _standard_score(logits: Values) -> float:
    """Sum the confident patches' votes, in standard errors. About four patches see each piece of outline."""
    votes = np.sign(logits) * (np.abs(logits) - CONFIDENT_LOGIT).clip(0, CONFIDENT_LOGIT)
    return float(votes.sum() / np.sqrt(4 * (votes**2).sum() + 20))


def _ground_cue(disparity: Disparity) -> float:
    _, textures, values, is_consistent = (each[:, ::3, ::3] for each in disparity)
    is_sound = is_consistent & (np.abs(textures) > 0.3)
    rows = np.nonzero(is_sound)[1]
    if len(rows) < 100 or rows.std() == 0 or values[is_sound].std() < 0.1:
        return 0
    return float(np.corrcoef(values[is_sound].argsort().argsort(), rows)[0, 1])
