"""`ssrt.load`: each kind of picture comes back as the same kind."""

import numpy as np
import pytest
import torch
from helpers import noise, random_model
from PIL import Image

import ssrt


@pytest.fixture(scope="module")
def upscale():
    return ssrt.load(random_model(scale=2), device="cpu", precision="fp32")


def test_every_kind_gives_the_same_picture(upscale):
    views = noise(9, 14), noise(9, 14, seed=1)
    tensors = [torch.from_numpy(view).permute(2, 0, 1) for view in views]
    unclamped = upscale(*(tensor / 255 for tensor in tensors))[1]
    assert unclamped.shape == (3, 18, 28)
    assert unclamped.min() < 0 < 1 < unclamped.max()
    expected = unclamped.clamp(0, 1).permute(1, 2, 0).numpy()

    for dtype, white, step in [
        ("u1", 255, 1),
        ("u2", 65535, 1),
        (">u2", 65535, 1),
        ("f4", 1, 0),
        ("f8", 1, 0),
    ]:
        result = upscale(*((view * float(white) / 255).astype(dtype) for view in views))[1]
        assert result.dtype == np.dtype(dtype)
        np.testing.assert_allclose(result / white, expected, atol=step / 2 / white + 1e-5, rtol=0)
    rounded = upscale(*views)[1]
    np.testing.assert_array_equal(upscale(*tensors)[1].permute(1, 2, 0), rounded, strict=True)
    image = upscale(*map(Image.fromarray, views))[1]
    assert isinstance(image, Image.Image)
    np.testing.assert_array_equal(image, rounded)


def test_a_batch_equals_its_pairs_and_keeps_its_dtype(upscale):
    left, right = torch.rand(2, 3, 3, 6, 7, dtype=torch.float64, requires_grad=True)
    batch = upscale(left, right)
    assert batch[0].dtype == torch.float64
    for index in range(3):
        torch.testing.assert_close([view[index] for view in batch], list(upscale(left[index], right[index])))


def test_inputs_may_be_reversed_or_read_only_and_are_left_alone(upscale):
    view = (noise(6, 7) / 255).astype(np.float32)[:, ::-1]
    view.flags.writeable = False
    copy = view.copy()
    np.testing.assert_array_equal(upscale(view, view)[0], upscale(copy, copy)[0])
    np.testing.assert_array_equal(copy, view)


@pytest.mark.parametrize(
    ("mode", "result"),
    [("L", "L"), ("1", "L"), ("LA", "LA"), ("RGBA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB"), ("YCbCr", "RGB")],
)
def test_image_modes(upscale, mode, result):
    image = Image.fromarray(noise(5, 6)).convert(mode)
    assert [(view.mode, view.size) for view in upscale(image, image)] == [(result, (12, 10))] * 2


def test_alpha_is_sharp_stays_solid_and_leaves_the_colour_alone():
    upscale, view = ssrt.load(), noise(16, 24, 4)
    view[:, :12, 3], view[:, 12:, 3] = 0, 255
    left, right = upscale(view, view[..., :3])
    assert right.shape == (64, 96, 3)
    faint = np.dstack([view[..., :3], view[..., 3].clip(1)])
    np.testing.assert_array_equal(upscale(faint, faint)[0][..., :3], upscale(view[..., :3], view[..., :3])[0])
    assert (left[:, :44, 3] == 0).all()
    assert (left[:, 52:, 3] == 255).all()
    smooth = ssrt.load("bicubic")(view, view)[0]
    assert np.diff(left[32, :, 3].astype(int)).max() > np.diff(smooth[32, :, 3].astype(int)).max()


def test_progress_rises_to_one(upscale):
    shares = []
    upscale(*torch.rand(2, 2, 3, 4, 4), progress=shares.append)
    assert len(shares) > 10
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (noise(4, 7), "left is 6x4 but right is 7x4"),
        ("right.png", "not str"),
        (np.zeros((3, 4, 6), np.uint8), "height, width"),
        (torch.zeros(4, 6, 3), "3, height, width"),
        (np.zeros((4, 6, 3), np.int32), "not int32"),
        (torch.zeros(3, 4, 6, dtype=torch.long), "not torch.int64"),
        (np.full((4, 6, 3), 255.0), "0 to 1"),
        (np.full((4, 6, 3), np.nan), "NaN"),
        (np.zeros((0, 6, 3), np.uint8), "empty"),
    ],
)
def test_bad_views(upscale, view, message):
    with pytest.raises(ssrt.SSRTError, match=message):
        upscale(noise(4, 6), view)


@pytest.mark.parametrize("search", [-1, 65, 1.5, "wide"])
def test_bad_search(upscale, search):
    with pytest.raises(ssrt.SSRTError, match="search must be"):
        upscale(noise(4, 6), noise(4, 6), search=search)
