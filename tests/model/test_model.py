"""The plain network, against direct transcriptions of its definition."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from helpers import random_model

import ssrt
from ssrt.model.merge import best_matches, overlap, transfer
from ssrt.model.neighbourhood import neighbourhood_attention
from ssrt.model.network import pad_to_windows


@pytest.mark.parametrize(("scale", "count"), [(2, 1_554_963), (4, 1_702_675)])
def test_parameters_at_the_papers_size(scale, count):
    assert sum(weight.numel() for weight in ssrt.SSRT(ssrt.Config(scale=scale)).parameters()) == count


@pytest.mark.parametrize(
    ("height", "width", "side"), [(8, 12, 5), (10, 6, 3), (12, 16, 9), (4, 8, 7), (4, 4, 1)]
)
def test_neighbourhood_attention_pixel_by_pixel(height, width, side):
    torch.manual_seed(0)
    qkv = torch.randn(height, width, 3, 2, 32)
    bias, temperature = torch.randn(2, 2 * side - 1, 2 * side - 1), torch.tensor([3.0, -0.5])
    result = neighbourhood_attention(qkv.view(1, height, width, -1), bias, temperature).view(
        height, width, 2, 32
    )

    def around(position, length):
        first = max(min(position - side // 2, length - side), 0)
        return range(first, min(first + side, length))

    q, k, v = F.normalize(qkv[:, :, 0], dim=-1), F.normalize(qkv[:, :, 1], dim=-1), qkv[:, :, 2]
    for y, x, head in product(range(height), range(width), range(2)):
        ys, xs = torch.tensor(list(product(around(y, height), around(x, width)))).T
        logits = k[ys, xs, head] @ q[y, x, head] + bias[head, ys - y + side - 1, xs - x + side - 1]
        torch.testing.assert_close(
            result[y, x, head], (logits * temperature[head]).softmax(0) @ v[ys, xs, head]
        )


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (3, 7)])
def test_transfer_equals_folding_whole_patches(rows, columns):
    torch.manual_seed(0)
    value = torch.randn(1, 5, 2 * rows, 2 * columns)
    scores, winners = torch.rand(1, rows, columns), torch.randint(columns, (1, rows, columns))
    padded = F.pad(value, (2, 2, 2, 2), mode="reflect")
    total, count = torch.zeros_like(padded), torch.zeros_like(padded)
    for y, x in product(range(rows), range(columns)):
        source = 2 * winners[0, y, x]
        place = (..., slice(2 * y, 2 * y + 6), slice(2 * x, 2 * x + 6))
        total[place] += scores[0, y, x] * padded[..., 2 * y : 2 * y + 6, source : source + 6]
        count[place] += 1
    result = transfer(value.permute(0, 2, 3, 1), *overlap(scores, winners))
    torch.testing.assert_close(result.permute(0, 3, 1, 2), (total / count)[..., 2:-2, 2:-2])


def test_matching_tells_close_patches_apart_under_autocast():
    torch.manual_seed(0)
    own = 1 + 0.02 * torch.randn(1, 4, 30, 8)
    with torch.autocast("cpu", torch.bfloat16):
        _, winners = best_matches(own, own.roll(5, 2))
    assert (winners[..., 1:24] == torch.arange(6, 29)).all()


def test_padding_mirrors_unless_the_picture_is_too_small():
    row = torch.arange(3.0).expand(1, 3, 4, 3)
    assert pad_to_windows(row, 4)[0, 0, 0].tolist() == [0, 1, 2, 1]
    assert pad_to_windows(row[..., :2], 4)[0, 0, 0].tolist() == [0, 1, 1, 1]


def test_pairs_in_a_batch_do_not_mix_but_views_do():
    model = random_model()
    left, right = torch.rand(2, 3, 3, 8, 12)
    together = model(left, right, 1)
    alone = model(left[1:2], right[1:2], 1)
    torch.testing.assert_close([view[1:2] for view in together], list(alone))
    assert (model(left[1:2], right[2:3], 1)[0] - alone[0]).abs().max() > 1e-3


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": 5},
        {"scale": 2.0},
        {"channels": 48},
        {"stages": 0},
        {"stages": True},
        {"neighbourhood": 4},
        {"channel_heads": 3},
        {"window": 7},
        {"feed_forward": 0.0},
        {"initial_gain": float("nan")},
        {"upsampler": "other"},
        {"blocks": "natb+other"},
        {"merges": 12},
        {"merges": -1},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(ssrt.SSRTError, match=f"^{next(iter(settings))} must be"):
        ssrt.Config(**settings)
