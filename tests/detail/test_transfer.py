"""Matching the views, and carrying detail from one to the other."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from detail_models import Inventor, write_onnx
from helpers import noise, shared

import ssrt
from ssrt.datasets.discovery import find_scenes
from ssrt.detail import transfer
from ssrt.detail.filters import blur, high_pass, warp
from ssrt.detail.flow import match_views
from ssrt.detail.tiles import cover
from ssrt.upscaler.guide import estimate_guide


def texture(height, width, seed=0):
    values = torch.randn(3, height, width, generator=torch.Generator().manual_seed(seed))
    return (0.5 + 0.3 * blur(values, 1) + 0.6 * blur(values, 3)).clamp(0, 1)


def scene(disparity=10, height=96, width=160):
    """A wall, and a square at columns 60 to 100 of the right view that is 12 pixels nearer."""
    wall = texture(height, width + disparity)
    left, right = wall[..., :width].clone(), wall[..., disparity:].clone()
    right[:, 24:72, 60:100] = square = texture(48, 40, seed=1)
    left[:, 24:72, 72 + disparity : 112 + disparity] = square
    return left, right


def correlation(first, second):
    return torch.corrcoef(torch.stack([first.flatten(), second.flatten()]))[0, 1]


@pytest.mark.parametrize("shift", [(3.3, 0), (-20.6, 1.5), (70.25, -4.4)], ids=str)
@pytest.mark.parametrize("most_costs", [10**8, 10**5])
def test_flow_is_found_to_a_fraction_of_a_pixel_at_any_exposure(shift, most_costs, monkeypatch):
    monkeypatch.setattr("ssrt.detail.flow.MOST_COSTS", most_costs)
    whole = texture(100, 400)
    true = torch.tensor(shift)[:, None, None].expand(2, 100, 400)
    left, right = whole[..., 100:300], 0.8 * warp(whole, true, "bicubic")[..., 100:300]
    flow, confidence = match_views(left, right, estimate_guide(torch.stack([left, right])))
    inside = (..., slice(10, 90), slice(30, 120))
    assert (flow - true[..., :200])[inside].abs().mean() < 0.08
    assert confidence[inside].mean() > 0.95


def test_hidden_places_are_not_trusted():
    left, right = scene()
    confidence = match_views(left, right, estimate_guide(torch.stack([left, right]))).confidence[0]
    assert confidence[30:66, 103:109].mean() < 0.05, "behind the square"
    assert confidence[:, -8:].max() < 0.05, "beyond the left view"
    assert confidence[30:66, 66:94].mean() > 0.95


def test_both_eyes_get_the_same_invented_detail_for_little_more_than_the_work_of_one():
    left, right = scene(height=192)
    upscale = ssrt.load("bicubic", detail=(model := Inventor()))
    model.pixels = 0
    plain = torch.stack(ssrt.load("bicubic")(left, right))
    added = torch.stack(upscale(left, right)) - plain
    assert correlation(added[0, :, 400:, 80:560], added[1, :, 400:, 40:520]) > 0.95, "the wall"
    assert correlation(added[0, :, 120:260, 352:464], added[1, :, 120:260, 264:376]) > 0.95, "the square"
    assert added[1, ..., -24:].std() > 0.85 * added[0].std(), "what only the right eye sees"
    assert F.avg_pool2d(added, 32).abs().max() < 0.01, "colour stays the network's"
    assert model.pixels < 1.6 * left[0].numel()


def test_an_unrelated_view_leaves_no_ghost():
    def nearest(tile):
        return F.interpolate(tile, scale_factor=4)

    upscale = ssrt.load("bicubic", detail=nearest)
    right = texture(64, 96)
    alone = upscale(right, right)[0]
    assert ssrt.metrics.psnr(upscale(texture(64, 96, seed=5), right)[1], alone) > 45


@pytest.mark.parametrize("seed", range(8))
def test_tiles_cover_what_is_wanted_with_weights_that_add_up_to_one(seed):
    torch.manual_seed(seed)
    height, width = torch.randint(1, 200, [2]).tolist()
    wanted = torch.rand(-(-height // 16), -(-width // 16)) < (1 if seed % 2 else 0.3)
    total = torch.zeros(1, 2 * height, 2 * width)
    for tile in cover(wanted, 16, 3, height, width):
        assert max(span.stop - span.start for span in tile) <= 48
        tile.cut(total, 2).add_(tile.weights(2))
    assert total.max() < 1 + 1e-5
    centres = total[0, 16::32, 16::32]
    assert (centres[wanted[: len(centres), : centres.shape[1]]] > 1 - 1e-5).all()
    assert not seed % 2 or total.min() > 1 - 1e-5


def test_neither_tiles_nor_bands_leave_seams(tmp_path, monkeypatch):
    left, right = scene()
    whole = ssrt.load("bicubic", detail=write_onnx(tmp_path / "any.onnx"))(left, right)
    monkeypatch.setattr(transfer, "BAND_PIXELS", 1)
    tiled = ssrt.load("bicubic", detail=write_onnx(tmp_path / "fixed.onnx", side=48))(left, right)
    torch.testing.assert_close(tiled[0], whole[0], atol=5e-4, rtol=0)
    torch.testing.assert_close(tiled[1][..., :200], whole[1][..., :200], atol=5e-4, rtol=0)


@pytest.mark.parametrize("own_scale", [1, 2, 4, 8])
@pytest.mark.parametrize("scale", [1.5, 3, 4])
def test_any_model_scale_works_with_any_output_scale(own_scale, scale):
    left, right = texture(24, 40), texture(24, 40)
    plain = ssrt.load("bicubic", scale=scale)(left, right)
    added = torch.stack(ssrt.load("bicubic", scale=scale, detail=Inventor(own_scale))(left, right))
    added -= torch.stack(plain)
    assert added.shape == (2, 3, 24 * scale, 40 * scale)
    assert added.std() > 0.005
    assert correlation(*added) > 0.98


@pytest.mark.parametrize("size", [(1, 1), (2, 37), (33, 1)], ids=str)
def test_tiny_pictures(size):
    results = ssrt.load("fast", detail=Inventor())(texture(*size), texture(*size, seed=1))
    assert all(each.shape[1:] == (4 * size[0], 4 * size[1]) and each.isfinite().all() for each in results)


def test_strength_blends_linearly_and_survives_pickling(tmp_path):
    path = write_onnx(tmp_path / "model.onnx")
    loaded = (ssrt.load("bicubic", detail=path, detail_strength=each) for each in (0, 0.25, 1))
    none, some, full = (torch.stack(pickle.loads(pickle.dumps(each))(*scene())) for each in loaded)
    assert torch.equal(none, torch.stack(ssrt.load("bicubic")(*scene())))
    assert (full - none).abs().max() > 0.05
    torch.testing.assert_close(some, none.lerp(full, 0.25))


def test_what_aligning_crops_away_is_not_worked_on():
    wall = texture(96, 320)
    upscale = ssrt.load("bicubic", detail=(model := Inventor()))
    model.pixels = 0
    results = upscale(wall[..., :240], wall[..., 80:], align=True)
    assert model.pixels < 0.9 * 96 * 240
    for view in results:
        strength = high_pass(view, 1).std(dim=(0, 1))
        assert strength[4:-4].min() > 0.6 * strength.median()


def test_progress_counts_the_detail_model():
    model = Inventor()
    upscale = ssrt.load("fast", detail=model)
    model.pixels = 0
    seen = []
    upscale(*scene(), progress=lambda fraction: seen.append((fraction, model.pixels)))
    assert seen == sorted(seen)
    assert seen[-1][0] == 1
    assert all(fraction < 1 for fraction, pixels in seen if pixels < model.pixels)


def test_agreement_tells_shared_detail_from_separate():
    truth = torch.stack(scene(height=128))
    grain = 0.1 * torch.randn(2, 1, 128, 160, generator=torch.Generator().manual_seed(0))
    assert ssrt.metrics.agreement(truth, truth) > 0.98
    assert ssrt.metrics.agreement(truth + grain, truth) < 0.5


def test_general_x4v3_on_the_camera_set():
    pytest.importorskip("spandrel")
    upscale = ssrt.load("photo", detail=shared("peers/general-x4v3.safetensors"))
    scores = []
    for each in find_scenes(shared("data/camera"), 4):
        inputs, truth = each.load(4)
        results = upscale(*inputs)
        scores.append([ssrt.metrics.agreement(results, truth), ssrt.metrics.psnr(results[1], truth[1])])
    agreement, psnr = torch.tensor(scores).mean(dim=0)
    assert agreement >= 0.89
    assert psnr >= 21.8 + 0.8


@pytest.mark.parametrize("channels", [None, 2, 4])
def test_grey_deep_and_transparent_views_keep_their_kind_with_every_option(channels):
    left, right = (noise(40, 56, channels, seed, np.uint16) for seed in (0, 1))
    options = {"size": (150, 150), "denoise": 0.5, "match_colour": True, "search": 1}
    plain, detailed = (
        ssrt.load("fast", detail=each)(left, right, **options)[1] for each in (None, Inventor())
    )
    assert (detailed.shape, detailed.dtype) == (plain.shape, plain.dtype)
    assert (detailed != plain).mean() > 0.3
    assert channels is None or (detailed[..., -1] == plain[..., -1]).all()
