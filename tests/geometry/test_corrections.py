"""No correction makes a pair worse: seeded properties on sky, bands, patterns and covered lenses."""

import io

import numpy as np
import pytest
from helpers import QUICK, shared
from PIL import Image
from specimens import encoded, scene

import ssrt
from ssrt.geometry.shots import AlignOptions, estimate_alignment

GRID = np.stack([*np.meshgrid(*[np.linspace(-0.95, 0.95, 9)] * 2), np.ones((9, 9))]).reshape(3, -1)


def photographed(view, random):
    grainy = (view + random.normal(0, 1.5, view.shape)).clip(0, 255).astype(np.uint8)
    return np.array(Image.open(io.BytesIO(encoded(grainy))))


def moves(views, converge=None):
    """How far aligning moves the right view against the left, over the frame, as fractions of each side."""
    correction = estimate_alignment([views], AlignOptions(True, converge)).shots[0].correction
    if correction is None:
        return np.zeros((2, GRID.shape[1]))
    left, right = (points[:2] / points[2] for points in correction.sources() @ GRID)
    return (left - right) / 2


def under_sky(views, top, bottom, left=0.0, right=1.0):
    height, width = views[0].shape[:2]
    sky = np.linspace((90, 140, 220), (200, 215, 235), height)[:, None].repeat(width, 1)
    kept = np.s_[int(top * height) : int(bottom * height), int(left * width) : int(right * width)]
    results = [sky.copy(), sky.copy()]
    for result, view in zip(results, views, strict=True):
        result[kept] = view[kept]
    return results


@pytest.mark.parametrize("seed", range(24))
def test_a_band_of_detail_never_bends_the_rest_of_the_frame(seed):
    random = np.random.default_rng(seed)
    start, length = random.choice([0, 0.4, 0.8]), random.uniform(0.1, 0.2)
    band = (start, start + length) if seed % 3 else (0, 1, start, start + 0.2)
    rows = int(random.choice([0, 0, 2, 6]))
    left, right = under_sky(scene(480, seed), *band)
    views = [photographed(view, random) for view in (left[rows:], right[: len(right) - rows])]
    remaining = np.abs(moves(views)[1] * len(views[0]) + rows)
    assert remaining.max() <= max(rows, 0.6)
    assert remaining.mean() <= max(rows, 0.3)


@pytest.mark.parametrize("seed", range(36))
def test_a_pattern_is_converged_on_the_right_repeat_or_not_at_all(seed):
    random = np.random.default_rng(seed)
    period, width = int(random.choice([37, 61, 90, 150])), int(random.choice([400, 560, 700]))
    disparity = round(random.uniform(0.01, 0.05) * width)
    tile = scene(480, seed)[0][60 : 60 + int(random.choice([period, 240])), 140 : 140 + period]
    wall = np.tile(tile, (12, 24, 1))[:300]
    views = [photographed(wall[:, start : start + width], random) for start in (0, disparity)]
    across, down = moves(views).mean(axis=1) * (width, 300)
    assert min(abs(across), abs(across - disparity)) < 1.5
    assert abs(down) < 1


def test_converging_by_hand_still_warns_that_nothing_was_levelled(cli):
    ssrt.write("sky.pns", tuple(view.astype(np.uint8) for view in under_sky(scene(160), 0, 0)))
    assert "too few matching" in cli("upscale", "sky.pns", "-o", "a", "--align", "--converge=2", *QUICK).err
    assert cli("upscale", "sky.pns", "-o", "b", "--converge=2", *QUICK).err.count("too few") == 0


def match_colour(left, right):
    return ssrt.load("bicubic", scale=1)(left, right, match_colour=True)


@pytest.mark.parametrize("gain", [0.05, 0.15, 0.5, 0.7, 2.5, 4])
@pytest.mark.parametrize("bad_eye", [0, 1])
def test_the_well_exposed_view_is_kept(gain, bad_eye):
    views = scene(320)
    views[bad_eye] = (views[bad_eye] * float(gain)).clip(0, 255).astype(np.uint8)
    good = views[1 - bad_eye]
    results = match_colour(*views)
    assert results[1 - bad_eye].mean() == pytest.approx(good.mean(), abs=2)
    assert abs(results[bad_eye].mean() - good.mean()) <= abs(views[bad_eye].mean() - good.mean()) + 0.5


@pytest.mark.parametrize("seed", range(12))
def test_a_covered_lens_does_not_tint_the_clear_part(seed):
    random = np.random.default_rng(seed)
    picture = scene(400, seed)[0].astype(float)
    left, right = picture[:, :-6], picture[:, 6:] * random.choice([1, 1, 0.85], 3)
    y, x = np.indices(left.shape[:2]) / left.shape[1]
    distance = np.hypot(x - random.choice([0, 1]), y - random.choice([0, 0.6]))
    cover = ((random.uniform(0.4, 0.8) - distance) / random.uniform(0.02, 0.2)).clip(0, 1)[..., None]
    right = right * (1 - cover) + cover * random.choice([(120, 50, 40), (5, 5, 5), (250, 240, 230)])
    views = [photographed(view, random) for view in (left, right)]

    def mismatch(left, right):
        return np.abs(left[:, 6:].astype(int) - right[:, :-6])[cover[:, :-6, 0] == 0].mean()

    assert mismatch(*match_colour(*views)) <= mismatch(*ssrt.load("bicubic", scale=1)(*views)) + 0.1


def test_the_reported_files():
    views = list(ssrt.read(shared("faults/inputs/sky-trail_SBS.jpg")))
    assert np.abs(moves(views)[1]).max() * len(views[0]) < 0.6
    dark = ssrt.read(shared("faults/inputs/dark-eye_SBS.jpg"))
    assert match_colour(*dark)[0].mean() == pytest.approx(dark.left.mean(), abs=1)
    finger = ssrt.read(shared("faults/inputs/finger_SBS.jpg"))
    assert np.abs(match_colour(*finger)[0].astype(int) - finger.left).mean() < 4
