"""`fast` at x2 hands large views to the network that works at half resolution."""

import numpy as np
import pytest
import torch.nn.functional as F
from helpers import shared
from specimens import scene

import ssrt
from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import Scene
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.evaluation.scoring import psnr_and_stereo_gain
from ssrt.upscaler.sizing import Sizing


@pytest.mark.parametrize(
    ("name", "scale", "view", "unshuffle"),
    [
        ("fast", 2, (1280, 720), 2),
        ("fast", 2, (1280, 536), 2),
        ("fast", 1.5, (960, 1080), 2),
        ("fast", 2, (480, 240), 1),
        ("fast", 2, (1024, 576), 1),
        ("fast", 3, (1280, 720), 1),
        ("photo", 2, (1280, 720), 1),
    ],
)
def test_only_large_views_at_x2_go_to_half_resolution(name, scale, view, unshuffle):
    assert ssrt.load(name, scale=scale).engine_for(Sizing(scale), view).model.config.unshuffle == unshuffle


def test_one_upscaler_chooses_anew_for_each_pair(monkeypatch):
    small, large = scene(160), scene(200)
    own = ssrt.load("fast", scale=2)(*small)
    monkeypatch.setattr("ssrt.weights.bundled.HD_PIXELS", large[0][..., 0].size)
    upscale = ssrt.load("fast", scale=2)
    assert np.array_equal(upscale(*large), ssrt.load("fast-hd")(*large))
    assert np.array_equal(upscale(*small), own)


def test_fast_hd_can_be_named_at_its_one_scale(cli, refused):
    ssrt.write("in.mpo", tuple(scene(160)))
    assert cli("upscale", "in.mpo", "-o", ".", "--model=fast-hd").out == "in_x2.mpo\n"
    refused(["upscale", "in.mpo", "-o", ".", "--model=fast-hd", "--scale=4"], "fast-hd", "only x2")


def test_the_weights_are_undamaged():
    psnr, _ = psnr_and_stereo_gain(ssrt.load("fast-hd", precision="fp32"), [EXAMPLE])
    assert psnr == pytest.approx(28.36, abs=0.02)


class HalvedScene(Scene):
    """A scene for x4, with its ground truth halved for x2."""

    def load(self, scale):
        inputs, truth = super().load(4)
        return inputs, F.interpolate(truth, scale_factor=0.5, mode="bicubic", antialias=True).clamp(0, 1)


@pytest.mark.slow
def test_half_resolution_costs_little_on_camera_files_and_uses_the_second_view():
    scenes = [HalvedScene(**vars(each)) for each in find_scenes(shared("data/camera"), 4)]
    (full, _), (half, gain) = (
        psnr_and_stereo_gain(ssrt.load(name, scale=2), scenes) for name in ("fast", "fast-hd")
    )
    assert half > full - 0.15
    assert gain > 0.05
