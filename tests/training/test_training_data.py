"""From pictures to batches."""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import noise, write_pictures
from PIL import Image
from skimage.registration import phase_cross_correlation

from ssrt.datasets.camera import filters
from ssrt.datasets.downscale import downscale
from ssrt.engines.walk import CPU
from ssrt.training.data.batches import Batches
from ssrt.training.data.files import find_training_files
from ssrt.training.data.patches import augment
from ssrt.training.data.store import fill_store
from ssrt.training.data.synthetic import sample_at, synthesise
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Data

COMMAND = ["train", "smoke", "--data=data", "-o", "run", "--steps=1"]
DEVICE = torch.device("cuda:0") if torch.cuda.is_available() else CPU


def store_and_recipe(folder, synthetic=None, loss=None, scale=2, **data):
    """For 8x8 patches at x2 from a folder, with changes to the recipe."""
    data = {"height": 8, "width": 8, "mixup": 0} | data
    changes = {"model": {"scale": scale}, "data": data, "synthetic": synthetic or {}, "loss": loss or {}}
    recipe = read_recipe("smoke", changes)
    return fill_store(find_training_files([folder], recipe), recipe, folder), recipe


def batches(folder, *tables, count=1, **data):
    return list(islice(Batches(*store_and_recipe(folder, *tables, **data), CPU).stream(0), count))


def shifted(picture, start, width):
    planes = torch.from_numpy(picture).float().permute(2, 0, 1)[None]
    return (
        sample_at(planes, torch.arange(len(picture))[None, :, None], start + torch.arange(width))[0]
        .permute(1, 2, 0)
        .numpy()
    )


def as_pictures(tensor):
    return (255 * tensor).round().byte().movedim(-3, -1).numpy()


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_batches_hold_overlapping_patches_and_their_exact_inputs(data, scale):
    first, second = batches(data, count=2, batch=40, overlap=True, scale=scale)
    inputs, truth = map(as_pictures, first[:2])
    is_exact = inputs == [[downscale(patch, scale) for patch in view] for view in truth]
    assert is_exact.mean() >= (0.99 if scale == 3 else 1)  # Thirds are not exact in float32.
    # The others begin in the columns that only the left view sees.
    assert (truth[0] == truth[1]).all(axis=(1, 2, 3)).mean() > 0.6
    assert not torch.equal(first.truth, second.truth)


@pytest.mark.parametrize("resident", [False, True])
def test_batches_depend_on_neither_the_workers_nor_the_first_step_nor_where_the_pictures_are(data, resident):
    store, recipe = store_and_recipe(data, {"share": 0.5, "speckled": 0.5}, mixup=0.5, degradation="sensor")
    made = Batches(store, recipe, DEVICE)
    made.chunk_steps = 3
    expected = list(islice(made.stream(0), 5, 14))
    store.move_to(DEVICE, resident)
    torch.testing.assert_close(list(islice(made.stream(5, workers=2), 9)), expected, rtol=0, atol=0)


def test_the_pictures_take_no_memory_of_their_own_and_leave_no_file(data):
    before = sorted(data.iterdir())
    store, _ = store_and_recipe(data)
    assert not store.pixels.untyped_storage().resizable()
    del store
    assert sorted(data.iterdir()) == before


def test_the_most_detailed_candidate_is_taken(tmp_path):
    picture = noise(40, 200)
    picture[:, :100] = 0
    for name in ("a_L.png", "a_R.png"):
        Image.fromarray(picture).save(tmp_path / name)
    few, many = (
        batches(tmp_path, batch=200, candidates=n)[0].truth[0].amax(dim=(1, 2, 3)) == 0 for n in (1, 3)
    )
    assert few.float().mean() > 0.35 > 0.2 > many.float().mean()


def test_augmentation_takes_every_form_and_keeps_the_sign_of_disparity():
    scene = torch.from_numpy(noise(6, 20)).permute(2, 0, 1).expand(300, -1, -1, -1)
    left, right = augment(torch.stack([scene[..., :16], scene[..., 4:]]), Data(), np.random.default_rng(0))
    assert torch.equal(left[..., 4:], right[..., :-4])
    assert len(left.unique(dim=0)) == 2 * 2 * 6


def test_mixup_blends_both_views_and_their_inputs_alike(data):
    def rows(batch):
        return torch.cat([each.transpose(0, 1).flatten(1) for each in batch[:2]], dim=1).double()

    blended = 0
    for pure, mixed in zip(*(batches(data, count=40, mixup=each) for each in (0, 0.7)), strict=True):
        sources, blends = rows(pure).T, rows(mixed).T
        shares = torch.linalg.lstsq(sources, blends).solution
        torch.testing.assert_close(sources @ shares, blends, atol=1e-5, rtol=0)
        assert shares.sum(0).tolist() == pytest.approx([1] * 4, abs=1e-5)
        blended += not torch.equal(sources, blends)
    assert 20 <= blended <= 34


def test_a_shift_by_part_of_a_pixel_keeps_fine_detail():
    def wave(columns):
        return np.tile(np.sin(2.0 * columns, dtype=np.float32)[None, :, None], (2, 1, 1))

    np.testing.assert_allclose(shifted(wave(np.arange(40)), 7.3, 20), wave(7.3 + np.arange(20)), atol=0.04)


def synthetic_pairs(folder, **limits):
    if not folder.exists():
        write_pictures(folder, "photo.png", size=(90, 120))
    store, recipe = store_and_recipe(folder, {"share": 1} | limits, height=32, width=32)
    return as_pictures(synthesise(store, 30, recipe, CPU, np.random.default_rng(0))[0].transpose(0, 1) / 255)


def test_a_slanted_layers_disparity_changes_down_the_picture(tmp_path):
    def change(left, right):
        top, bottom = (
            phase_cross_correlation(left[rows, :, 0], right[rows, :, 0], upsample_factor=10)[0][1]
            for rows in (slice(8), slice(-8, None))
        )
        return abs(top - bottom)

    flat, slanted = (
        synthetic_pairs(tmp_path / "photos", layers=0, row_offset=0, slant=each) for each in (0, 0.05)
    )
    assert max(change(*pair) for pair in flat) < 0.3 < 1 < max(change(*pair) for pair in slanted) < 3.5


@pytest.mark.parametrize("changes", [{}, {"alone": 0.3}, {"mixup": 0.5}], ids=str)
def test_known_matches_show_the_same_place(data, changes):
    limits = {"share": 0.7, "exposure": 0, "row_offset": 1, "slant": 0.1, "disparity": 3}
    made = batches(data, limits, {"agreement": 1}, count=8, batch=8, height=16, width=24, **changes)
    _, truth, (matches,) = (torch.cat(each, dim=1) for each in zip(*made, strict=True))
    left, right = truth[:, :, 1].flatten(2)
    is_same = (left.gather(1, matches.clamp(min=0)) == right)[matches >= 0]
    assert is_same.all()
    assert 0.15 < (matches >= 0).float().mean() < 0.7


def test_a_made_view_has_disparity_a_row_offset_and_its_own_exposure(tmp_path):
    pairs = synthetic_pairs(tmp_path / "photos", layers=0, disparity=3, row_offset=1, exposure=0.1)
    moves = [
        phase_cross_correlation(left[..., 0], right[..., 0], upsample_factor=10)[0] for left, right in pairs
    ]
    down, across = np.transpose(moves)
    assert -6.1 < across.min() < -3 < 3 < across.max() < 6.1
    assert (np.abs(across - across.round()) > 0.15).mean() > 0.4
    assert set(down.round()) == {-2, -1, 0, 1, 2}
    assert 0.04 < max(abs(right.mean() / left.mean() - 1) for left, right in pairs) < 0.11


def test_specks_lie_in_the_scene_so_both_views_show_them(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (120, 90), "grey").save(tmp_path / "photos/plain.png")
    pairs = synthetic_pairs(
        tmp_path / "photos", speckled=0.5, layers=0, disparity=0, row_offset=0, exposure=0
    )
    assert 8 <= (pairs.std(axis=(1, 2, 3, 4)) > 5).sum() <= 22
    np.testing.assert_allclose(pairs[:, 0].astype(int), pairs[:, 1], atol=1)


def test_layers_lie_at_their_own_depths(tmp_path):
    def most_explained_by_one_shift(left, right):
        shifts = np.arange(-6, 6.1, 0.25)
        errors = [shifted(left.astype(np.float32), 12 + shift, 40) - right[:, 12:52] for shift in shifts]
        return max((np.abs(error).max(axis=2) < 40).mean() for error in errors)

    plain = {"disparity": 3, "row_offset": 0, "exposure": 0}
    flat, layered = (synthetic_pairs(tmp_path / "photos", layers=n, **plain) for n in (0, 3))
    assert min(most_explained_by_one_shift(*pair) for pair in flat) > 0.95
    assert np.median([most_explained_by_one_shift(*pair) for pair in layered]) < 0.9


def test_the_camera_gives_each_view_its_own_noise_and_spares_the_truth(tmp_path):
    for name in ("a_L.png", "a_R.png"):
        Image.fromarray(noise(6, 6)).resize((64, 64)).save(tmp_path / name)
    clean, camera = (batches(tmp_path, batch=800, degradation=kind)[0] for kind in ("bicubic", "sensor"))
    assert torch.equal(*(each.truth.flatten().sort().values for each in (clean, camera)))
    assert torch.equal(*clean.inputs)
    assert (camera.inputs[0] != camera.inputs[1]).flatten(1).any(1).float().mean() > 0.6
    assert 0.005 < (camera.inputs - filters.downscale(255 * camera.truth, 2) / 255).abs().mean() < 0.05


def test_only_middlebury_is_halved(tmp_path):
    write_pictures(tmp_path / "set", "a_L.png", "a_R.png", "b/im0.png", "b/im1.png")
    pairs = store_and_recipe(tmp_path / "set", halve_middlebury=True)[0].pairs
    assert [(left.height, right.width) for left, right in pairs] == [(40, 72), (20, 36)]


def test_bad_pictures_are_named_and_skipped(cli, data):
    write_pictures(data, "alone_L.png", "photo.png", "odd_L.png", "Test/1_L.png", "Test/1_R.png")
    write_pictures(data, "small_L.png", "small_R.png", "odd_R.png", size=(5, 5))
    for side in "LR":
        (data / f"text_{side}.png").write_text("no picture")
    result = cli(*COMMAND)
    assert result.code == 0
    for words in (
        "text_L.png: not a picture",
        "small_L.png: smaller than",
        "alone_R.png, is missing",
        "odd_R.png",
    ):
        assert words in result.err
    assert "photo.png: not views of a pair" in result.err
    assert "Test: its name says that it is not for training" in result.err
    assert "training on 1 pairs and 0 photographs" in result.err


def test_a_folder_without_pairs_is_refused(refused, tmp_path):
    refused(COMMAND, "data", "no such folder")
    write_pictures(tmp_path / "data", "photo.png")
    refused(COMMAND, "data", "no pairs", "synthetic.share")


def test_stretches_add_up_to_an_unbroken_run(cli, data):
    command = ["train", "smoke", "--data=data", "--steps=2", "--resident", "--workers=1", "-o"]
    cli(*command, "whole")
    for step in (1, 2):
        assert cli(*command, "broken", "--stop-after=0").code == 0
        assert json.loads(Path("broken/metrics.jsonl").read_text().splitlines()[-1])["step"] == step
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
