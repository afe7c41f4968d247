"""The simulated cameras and the drawings."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from ssrt.datasets.camera import filters
from ssrt.datasets.camera.bayer import colour_filters, demosaic
from ssrt.datasets.camera.compression import SUBSAMPLINGS, h264, jpeg
from ssrt.datasets.camera.sensor import photograph
from ssrt.datasets.camera.settings import Camera
from ssrt.datasets.drawings import draw
from ssrt.datasets.scenes import as_tensor, read_views
from ssrt.evaluation.metrics import psnr
from ssrt.media.example import VIEWS
from ssrt.training.data import degradation as examples
from ssrt.training.recipe import Data, Recipe

VIEW = read_views(VIEWS)[0][100:196, 150:294]
TRUTH = (255 * as_tensor([VIEW, VIEW])).round().contiguous()
BARE = Camera(
    flawless=0,
    grainy=0,
    resaved=0,
    mild=0,
    reduced=0,
    sharpened=0,
    resized=0,
    uncompressed=1,
    chroma_blur=(0, 0),
)


def make_example(truth, recipe, random):
    return [
        each[:, 0] for each in examples.photograph(truth[:, None], torch.empty(1, 1, 0), recipe, random)[:2]
    ]


@pytest.mark.parametrize(("kind", "name"), list(enumerate(["4:2:0", "4:2:2", "4:4:4"])))
def test_the_jpeg_is_like_pillows(kind, name):
    Image.fromarray(VIEW).save(file := io.BytesIO(), "JPEG", quality=70, subsampling=name)
    original, real = as_tensor([VIEW, np.array(Image.open(file))])
    assert psnr(jpeg(TRUTH, 70, SUBSAMPLINGS[kind])[0] / 255, real) > psnr(original, real) + 8


def test_h264_loses_more_at_a_higher_quantiser_and_keeps_the_brightness():
    fine, coarse = (h264([TRUTH, TRUTH], quantiser) for quantiser in (10, 40))
    assert psnr(fine / 255, TRUTH / 255) > psnr(coarse / 255, TRUTH / 255) + 4
    assert abs((fine - TRUTH).mean()) < 0.4


@pytest.mark.parametrize("seed", range(30))
def test_a_camera_moves_nothing_and_keeps_flat_colours(seed):
    scale, ramp = 2 + seed % 3, torch.linspace(40, 220, 144).expand(144, -1)
    truth = torch.stack([ramp, ramp.T, torch.full((144, 144), 99.0)])[None]
    camera = Camera(noise=(0, 0), fringe=(0, 0), quality=(90, 100), quantiser=(5, 10))
    errors = photograph(truth, scale, camera, np.random.default_rng(seed)) - filters.downscale(truth, scale)
    assert (
        errors[..., 8:-8, 8:-8].mean(dim=(2, 3)).abs().max() < 0.6 * scale + 0.3
    )  # That is about half an input pixel.


@pytest.mark.parametrize("seed", range(5))
def test_the_views_share_a_camera_but_not_its_noise(seed):
    cameras = (replace(BARE, noise=(level, level), blotched=0) for level in (0, 6))
    quiet, noisy = (photograph(TRUTH, 2, camera, np.random.default_rng(seed)) for camera in cameras)
    assert (quiet[0] - quiet[1]).abs().mean() < 0.01
    assert 2 < (noisy[0] - noisy[1]).std() / 2**0.5 < 12


@pytest.mark.parametrize("blur", [0.5, 0.9])
def test_a_sharpening_of_one_restores_coarse_contrast_whatever_the_lens(blur):
    waves = (128 + 20 * torch.sin(torch.arange(192) * torch.pi / 12)).expand(1, 3, 48, -1)
    camera = replace(BARE, blur=(blur, blur), noise=(0, 0), astigmatism=(0, 0), bilinear=1, blotched=0)

    def contrast(**settings):
        picture = photograph(waves, 2, replace(camera, **settings), np.random.default_rng(0))
        return picture[..., 4:-4, 12:-12].std() / filters.downscale(waves, 2)[..., 12:-12].std()

    assert contrast(unsharpened_blur=1) < 0.94
    assert contrast(sharpened=1, sharpening=(1, 1), sharpening_radius=(1, 1)) == pytest.approx(1, abs=0.05)


def test_better_demosaicing_is_closer_and_all_keep_what_was_measured():
    truth = TRUTH[:1] / 255
    mask = colour_filters(truth, np.array([1, 0]))
    raw, methods = (truth * mask).sum(dim=1, keepdim=True), [(True, False), (False, False), (False, True)]
    results = [demosaic(raw, mask, bilinear=crude, edge_directed=edges) for crude, edges in methods]
    for result in results:
        torch.testing.assert_close(result * mask, truth * mask)
    scores = [psnr(result, truth) for result in results]
    assert scores == sorted(scores)


def test_flawless_grey_and_lone_examples():
    def example(camera=BARE, **data):
        recipe = Recipe(data=Data(degradation="sensor", **data), camera=camera)
        return make_example(torch.stack([TRUTH[0], TRUTH[0].flip(1)]), recipe, np.random.default_rng(0))

    inputs, truth = example(Camera(flawless=1))
    assert torch.equal(inputs, filters.downscale((255 * truth).round(), 4) / 255)
    assert all(torch.equal(*each) for each in example(alone=1))
    assert all(each.diff(dim=1).count_nonzero() == 0 for each in example(grey=1))
    assert example(sharpen=0.5)[1].diff().abs().mean() > 1.2 * truth.diff().abs().mean()
    assert torch.equal(example(sharpen=0.5)[0], example()[0])


@pytest.mark.parametrize("degradation", ["bicubic", "sensor"])
def test_light_beyond_white_eats_into_a_dark_bar_only_in_a_lens(degradation):
    bar = torch.full((2, 3, 32, 64), 255.0)
    bar[..., 24:40] = 0

    def example(share):
        data = Data(degradation=degradation, overexposed=share)
        recipe = Recipe(data=data, camera=replace(BARE, blur=(1.0, 1.0), unsharpened_blur=1))
        return make_example(bar, recipe, np.random.default_rng(1))

    (usual, truth), (bright, same) = example(0), example(1)
    assert torch.equal(truth, same)
    assert bright.mean() > usual.mean() + 0.01 if degradation == "sensor" else torch.equal(bright, usual)


def test_a_drawing_has_plainer_areas_than_its_photograph_and_depends_on_the_seed():
    first, again, other = (draw(VIEW, 128, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    steps, photo = (np.abs(np.diff(each.astype(int), axis=1)) for each in (first, VIEW))
    assert np.median(steps) < np.median(photo) < 50 < steps.max()
