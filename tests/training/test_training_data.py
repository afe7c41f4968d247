"""From pictures to batches."""

from contextlib import ExitStack

import numpy as np
import pytest
import torch
from helpers import noise, write_pictures
from PIL import Image
from skimage.registration import phase_cross_correlation

from ssrt.datasets.downscale import downscale
from ssrt.training.data.batches import Batches
from ssrt.training.data.files import find_training_files
from ssrt.training.data.patches import augment
from ssrt.training.data.store import fill_store
from ssrt.training.data.synthetic import shifted, synthesise
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Data

COMMAND = ["train", "smoke", "--data=data", "-o", "run", "--steps=1"]


@pytest.fixture
def batches(tmp_path):
    """Batches of 8x8 patches at x2 from a folder, with changes to the recipe."""
    with ExitStack() as stack:

        def make(folder, synthetic=None, **data):
            data = {"height": 8, "width": 8, "mixup": 0} | data
            recipe = read_recipe("smoke", {"model": {"scale": 2}, "data": data, "synthetic": synthetic or {}})
            files, path = find_training_files([folder], recipe), tmp_path / f"store-{hash(recipe)}"
            return Batches(
                stack.enter_context(fill_store(files, recipe, path)), recipe, range(recipe.data.batch)
            )

        yield make


def as_pictures(tensor):
    return (255 * tensor).round().byte().movedim(-3, -1).numpy()


def test_batches_hold_overlapping_patches_and_their_exact_inputs(batches, data):
    made = batches(data, batch=40, overlap=True)
    inputs, truth = map(as_pictures, made[3])
    np.testing.assert_array_equal(inputs, [[downscale(patch, 2) for patch in view] for view in truth])
    # The others begin in the columns that only the left view sees.
    assert (truth[0] == truth[1]).all(axis=(1, 2, 3)).mean() > 0.7
    assert not torch.equal(made[3].truth, made[4].truth)


def test_workers_make_the_same_batches(batches, data):
    made = batches(data, {"share": 0.5}, mixup=0.5, degradation="camera")
    for step, batch in zip(range(5, 9), made.stream(5, workers=1), strict=False):
        torch.testing.assert_close(list(batch), list(made[step]), rtol=0, atol=0)


def test_augmentation_takes_every_form_and_keeps_the_sign_of_disparity():
    scene, forms = noise(6, 20), set()
    for seed in range(300):
        left, right = augment([scene[:, :16], scene[:, 4:]], Data(), np.random.default_rng(seed))
        np.testing.assert_array_equal(left[:, 4:], right[:, :-4])
        forms.add(left.tobytes())
    assert len(forms) == 2 * 2 * 6


def test_mixup_blends_both_views_and_their_inputs_alike(batches, data):
    def rows(batch):
        return torch.cat([each.transpose(0, 1).flatten(1) for each in batch], dim=1).double()

    pure, mixed = batches(data, mixup=0), batches(data, mixup=0.7)
    blended = 0
    for step in range(40):
        sources, blends = rows(pure[step]).T, rows(mixed[step]).T
        shares = torch.linalg.lstsq(sources, blends).solution
        torch.testing.assert_close(sources @ shares, blends, atol=1e-5, rtol=0)
        assert shares.sum(0).tolist() == pytest.approx([1] * 4, abs=1e-5)
        blended += not torch.equal(sources, blends)
    assert 20 <= blended <= 34


def test_a_shift_by_part_of_a_pixel_keeps_fine_detail():
    def wave(columns):
        return np.sin(2.0 * columns, dtype=np.float32)[None, :, None]

    np.testing.assert_allclose(shifted(wave(np.arange(40)), 7.3, 20), wave(7.3 + np.arange(20)), atol=0.02)


def synthetic_pairs(batches, folder, **limits):
    write_pictures(folder, "photo.png", size=(90, 120))
    made = batches(folder, {"share": 1} | limits, height=32, width=32)
    return [synthesise(made.photos, made.recipe, np.random.default_rng(seed)) for seed in range(20)]


def test_a_made_view_has_disparity_a_row_offset_and_its_own_exposure(batches, tmp_path):
    pairs = synthetic_pairs(batches, tmp_path / "photos", layers=0, disparity=3, row_offset=1, exposure=0.1)
    moves = [
        phase_cross_correlation(left[..., 0], right[..., 0], upsample_factor=10)[0] for left, right in pairs
    ]
    down, across = np.transpose(moves)
    assert -6.1 < across.min() < -3 < 3 < across.max() < 6.1
    assert (np.abs(across - across.round()) > 0.15).mean() > 0.4
    assert set(down.round()) == {-2, -1, 0, 1, 2}
    assert 0.04 < max(abs(right.mean() / left.mean() - 1) for left, right in pairs) < 0.11


def test_specks_lie_in_the_scene_so_both_views_show_them(batches, tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (120, 90), "grey").save(tmp_path / "photos/plain.png")
    limits = {"share": 1, "speckled": 0.5, "layers": 0, "disparity": 0, "row_offset": 0, "exposure": 0}
    made = batches(tmp_path / "photos", limits, height=32, width=32)
    pairs = np.array(
        [synthesise(made.photos, made.recipe, np.random.default_rng(seed)) for seed in range(20)]
    )
    assert 5 <= (pairs.std(axis=(1, 2, 3, 4)) > 5).sum() <= 15
    np.testing.assert_array_equal(pairs[:, 0], pairs[:, 1])


def test_layers_lie_at_their_own_depths(batches, tmp_path):
    def most_explained_by_one_shift(left, right):
        shifts = np.arange(-6, 6.1, 0.25)
        errors = [shifted(left.astype(np.float32), 12 + shift, 40) - right[:, 12:52] for shift in shifts]
        return max((np.abs(error).max(axis=2) < 40).mean() for error in errors)

    plain = {"disparity": 3, "row_offset": 0, "exposure": 0}
    flat, layered = (synthetic_pairs(batches, tmp_path / "photos", layers=n, **plain) for n in (0, 3))
    assert min(most_explained_by_one_shift(*pair) for pair in flat) > 0.95
    assert np.median([most_explained_by_one_shift(*pair) for pair in layered]) < 0.9


def test_the_camera_degrades_each_view_in_its_own_way_and_spares_the_truth(batches, tmp_path):
    for name in ("a_L.png", "a_R.png"):
        Image.fromarray(noise(6, 6)).resize((64, 64)).save(tmp_path / name)
    clean, camera = (batches(tmp_path, batch=20, degradation=kind)[0] for kind in ("bicubic", "camera"))
    assert torch.equal(clean.truth, camera.truth)
    assert torch.equal(*clean.inputs)
    assert (camera.inputs[0] != camera.inputs[1]).flatten(1).any(1).sum() >= 19
    assert 0.005 < (camera.inputs - clean.inputs).abs().mean() < 0.05


def test_only_middlebury_is_halved(batches, tmp_path):
    write_pictures(tmp_path / "set", "a_L.png", "a_R.png", "b/im0.png", "b/im1.png")
    pairs = batches(tmp_path / "set", halve_middlebury=True).pairs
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
