"""`--search auto`, on the bundled example with its rows moved."""

from functools import cache

import pytest
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

import ssrt
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.engines.search import locate_search
from ssrt.evaluation.metrics import psnr
from ssrt.geometry.landmarks import find_landmarks
from ssrt.upscaler.guide import RECTIFIED, estimate_guide


@cache
def example():
    return EXAMPLE.load(4)


def left_score(right, search="auto"):
    """Over the rows that the right view still shows when it is moved by 15."""
    inputs, truth = example()
    return psnr(ssrt.load()(inputs[0], right, search)[0][:, 60:-60].clamp(0, 1), truth[0, :, 60:-60])


@cache
def alone_and_together():
    return tuple(left_score(view, 0) for view in example()[0])


def test_a_rectified_pair_scores_as_at_0():
    assert left_score(example()[0][1]) == pytest.approx(alone_and_together()[1], abs=0.02)


@pytest.mark.parametrize("rows", [1, -2, 7, -15, 15])
def test_a_moved_view_keeps_most_of_the_gain(rows):
    alone, together = alone_and_together()
    right = example()[0][1]
    moved = right[:, (torch.arange(right.shape[1]) - rows).clamp(0, right.shape[1] - 1)]
    assert together > alone + 0.1
    assert left_score(moved) - alone > 0.7 * (together - alone)


@pytest.mark.parametrize(
    "other", [torch.zeros_like, lambda view: view.flip(1, 2)], ids=["blank", "unrelated"]
)
def test_a_useless_view_does_no_harm(other):
    left, right = example()[0]
    assert estimate_guide(torch.stack([left, other(right)])) is RECTIFIED
    assert left_score(other(right)) > alone_and_together()[0] - 0.05


@pytest.mark.parametrize("blank", [0, 1])
def test_only_auto_sets_a_blank_view_aside(blank):
    upscale, views = ssrt.load(), list(example()[0])
    views[blank] = torch.tensor([0.25, 0.5, 0.75]).view(3, 1, 1).expand_as(views[0])
    kept = views[1 - blank]
    results, alone = upscale(*views), upscale(kept, kept)[1 - blank]
    assert psnr(results[1 - blank], alone) > 60 > psnr(upscale(*views, 0)[1 - blank], alone)
    assert torch.equal(results[blank], F.interpolate(views[blank][None], scale_factor=4)[0])


@pytest.mark.parametrize(("roll", "disparity"), [(0.02, 100), (-0.03, -150)])
def test_the_candidates_follow_offsets_that_vary_across_the_picture(roll, disparity):
    left = example()[1][0]
    _, height, width = left.shape
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    grid = torch.stack([(x + disparity + 0.5) / width, (y - roll * (x - width / 2) + 0.5) / height], dim=-1)
    right = F.grid_sample(left[None], 2 * grid[None] - 1, align_corners=False)[0]
    guide = estimate_guide(torch.stack([left, right]))
    for view, where in enumerate(locate_search(guide, height, width, torch.device("cpu")).candidates):
        assert where.starts.shape[-1] <= 4
        assert where.span <= 50
        for own in range(170, width - 170, 20):
            other = own + disparity if view else own - disparity
            offset = -roll * (own - width / 2) if view else roll * (other - width / 2)
            starts = where.starts[height // 32, own // 60].long()
            assert (where.shifts[starts] - offset).abs().min() <= 0.7
            assert 0 <= other // 2 - where.columns[starts[0]] < where.span


@pytest.mark.parametrize("size", [(1, 1), (27, 27), (28, 900), (900, 28), (75, 3001)])
def test_any_shape_gets_a_guide(size):
    view = torch.rand(3, *size, generator=torch.Generator().manual_seed(0))
    guide = estimate_guide(torch.stack([view, view]))
    assert guide.row_offsets.abs().max() < 0.5
    assert guide.disparities[0] < 0 < guide.disparities[1]


@pytest.mark.parametrize("strict", [False, True])
def test_a_device_finds_the_landmarks_that_numpy_does(strict):
    grey = example()[1].mean(dim=1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    points, moves, tried = find_landmarks(grey.numpy(), 24, strict=strict)
    found = find_landmarks(grey.to(device), 24, strict=strict)
    assert {each.device.type for each in found} == {device}
    theirs = {tuple(point): move for point, move in zip(found[0].tolist(), found[1].tolist(), strict=True)}
    same = [
        theirs.get(tuple(point)) == pytest.approx(move, abs=0.01)
        for point, move in zip(points, moves, strict=True)
    ]
    assert sum(same) > 0.97 * len(theirs) > 50
    assert int(found[2]) == pytest.approx(tried, abs=2)


def test_finding_landmarks_waits_for_the_device_once():
    waits = []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), settings=None):
            masks = "index" in str(operator) and any(
                getattr(i, "dtype", 0) == torch.bool for i in arguments[1]
            )
            if masks or any(name in str(operator) for name in ("local_scalar", "nonzero")):
                waits.append(operator)
            return operator(*arguments, **(settings or {}))

    grey = example()[1].mean(dim=1)
    with Counting():
        find_landmarks(grey, 24)
    assert len(waits) == 1
