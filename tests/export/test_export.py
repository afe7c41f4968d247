"""The network as ONNX."""

import random
from functools import partial
from pathlib import Path

import onnx
import pytest
import torch
from helpers import PARITY, random_model, random_settings
from oracle import CASES, load_case

import ssrt
from ssrt.export.network import to_onnx
from ssrt.export.runtime import open_session
from ssrt.model import merge


@pytest.mark.parametrize(("name", "search"), CASES)
def test_parity(name, search):
    model, case = load_case(name)
    results = open_session(to_onnx(model, search))(case["left"], case["right"])
    torch.testing.assert_close(
        results, [case[f"n{search}.{view}"] for view in ("left", "right")], atol=1e-4, rtol=0
    )


@torch.no_grad()
def narrowest_win(model, views):
    """The least by which a patch's best match beats its second. Rounding may break a tie either way."""
    margins, best_matches = [1.0], merge.best_matches

    def watch(own, other):
        own_patches, other_patches = (merge.describe(merge.reflect(each, 1, 1)) for each in (own, other))
        margins.append(-(own_patches @ other_patches.mT).topk(2).values.diff().max().item())
        return best_matches(own, other)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(merge, "best_matches", watch)
        model(*views)
    return min(margins)


@pytest.mark.parametrize("seed", range(18))
def test_one_file_serves_any_size(seed):
    half_resolution = {"unshuffle": 2, "upsampler": "direct"} if seed >= 16 else {}
    draw, model = random.Random(seed), random_model(seed, **random_settings(seed) | half_resolution)
    search = seed % 3 if model.config.cross_attention == "pixel" else 0
    model.stem.weight.data *= 20  # Features that are mostly bias would match everywhere alike, and so tie.
    session = open_session(to_onnx(model, search))
    for size in [(1, 1), (2, 9), (48, 48), (draw.randint(17, 50), draw.randint(17, 50))]:
        views = max(torch.rand(4, 2, 1, 3, *size), key=partial(narrowest_win, model))
        torch.testing.assert_close(session(*views), [*model(*views, search)], atol=1e-4, rtol=0)


def test_the_command_writes_one_valid_file(cli, refused):
    assert cli("export", "-o", "model.onnx").out == "model.onnx\n"
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]
    onnx.checker.check_model(file := onnx.load("model.onnx"), full_check=True)
    assert [each.name for each in file.graph.input] == ["left", "right"]
    views = torch.rand(2, 1, 3, 21, 34)
    results = open_session(Path("model.onnx").read_bytes())(*views)
    torch.testing.assert_close(results, [*ssrt.load(precision="fp32")(*views, 0)], atol=1e-4, rtol=0)
    refused(["export", "-o", "model.onnx"], "model.onnx", "--overwrite")
    path = cli("export", "-o", "folder", "--model", PARITY / "two_stage_x2.tar", "--search=2").out.strip()
    assert {each.key: each.value for each in onnx.load(path).metadata_props} == {"scale": "2", "search": "2"}
