"""Detail models' files, through the command."""

import json
import os

import numpy as np
import onnx
import pytest
import torch
from detail_models import write_onnx
from helpers import QUICK
from safetensors.torch import save_file
from specimens import numbered_frames, write_video

import ssrt
from ssrt.detail.models import _load_spandrel
from ssrt.weights.pickles import load_plain


class _RunsCode:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("absent.pth", lambda path: None, "No such file"),
        ("text.pth", lambda path: path.write_text("<html>"), "damaged"),
        ("text.safetensors", lambda path: path.write_text("<html>"), "not a safetensors file"),
        ("text.onnx", lambda path: path.write_text("<html>"), "not an ONNX model"),
        ("code.pth", lambda path: torch.save({"params": _RunsCode()}, path), "unsafe"),
        ("grey.onnx", lambda path: write_onnx(path, channels=1), "channels it takes is 1"),
        ("shrinks.onnx", lambda path: write_onnx(path, scale=0.5), "not an RGB upscaler"),
        ("bytes.onnx", lambda path: write_onnx(path, gain=255), "from 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_file_that_is_no_detail_model_gets_one_line(refused, pair, tmp_path, name, write, words):
    write(tmp_path / name)
    refused(["upscale", *pair, "-o", "out", "--detail", name], name, words)


def test_a_strength_needs_a_model(refused, pair):
    refused(["upscale", *pair, "-o", "out", "--detail-strength=0.5"], "needs a detail model")


def test_the_record_knows_the_model_by_its_content(cli, refused, pair, tmp_path):
    (tmp_path / "in").mkdir()
    ssrt.write(tmp_path / "in/a.mpo", ssrt.read(*pair))
    command = ["upscale", "in", "-o", "out", *QUICK]
    assert cli(*command, "--detail", write_onnx(tmp_path / "secret-name.onnx")).code == 0
    written = (tmp_path / "out/a_x2.mpo").read_bytes()
    assert b"secret-name" not in written
    assert cli(*command, "--detail", write_onnx(tmp_path / "renamed.onnx"), "--detail-strength=1").code == 0
    changed = write_onnx(tmp_path / "secret-name.onnx", gain=0.99)
    for options in ([], ["--detail", changed], ["--detail=renamed.onnx", "--detail-strength=0.5"]):
        result = cli(*command, *options)
        assert (result.code, "other settings (--detail" in result.err) == (1, True)
    assert (tmp_path / "out/a_x2.mpo").read_bytes() == written


def test_half_precision_and_a_separate_data_file(tmp_path):
    views = torch.rand(2, 3, 20, 30, generator=torch.Generator().manual_seed(0))
    usual = ssrt.load("bicubic", detail=write_onnx(tmp_path / "a.onnx"))(*views)
    model = onnx.load(write_onnx(tmp_path / "b.onnx", dtype=onnx.TensorProto.FLOAT16))
    model.graph.initializer[1].CopyFrom(onnx.numpy_helper.from_array(np.float16(1), "gain"))
    onnx.external_data_helper.set_external_data(model.graph.initializer[1], "b.onnx.data")
    onnx.save(model, tmp_path / "b.onnx")
    assert (tmp_path / "b.onnx.data").exists()
    half = ssrt.load("bicubic", detail=tmp_path / "b.onnx")(*views)
    torch.testing.assert_close(half, usual, atol=2e-3, rtol=0)


def test_a_video_gets_the_detail_that_its_frames_would(tmp_path):
    write_video(clip := tmp_path / "clip_SBS.mkv", numbered_frames(2))
    model = write_onnx(tmp_path / "model.onnx")
    (path,) = ssrt.upscale(clip, tmp_path / "out", model="bicubic", scale=2, detail=model, codec="ffv1")
    given = next(iter(ssrt.read(clip)))
    found = np.array(next(iter(ssrt.read(path))), dtype=float)
    errors = [
        np.abs(found - ssrt.load("bicubic", scale=2, detail=each)(*given)).mean() for each in (model, None)
    ]
    assert errors[0] < 0.9 * errors[1]


def test_eval_names_the_model_and_reports_agreement(cli, data, tmp_path):
    write_onnx(tmp_path / "nearest.onnx")
    command = ["eval", data, "--model=bicubic", "--metrics=agreement"]
    plain, detailed = (
        json.loads(cli(*command, "--json", *each).out) for each in ([], ["--detail=nearest.onnx"])
    )
    assert detailed["pair"]["psnr"] > plain["pair"]["psnr"] + 1, "the scene is made of 4x4 blocks"
    assert detailed["pair"]["agreement"] > 0.95
    assert "bicubic + nearest" in cli(*command, "--detail=nearest.onnx").out


def test_the_communitys_files_load_through_spandrel(refused, pair, tmp_path):
    compact = pytest.importorskip("spandrel.architectures.Compact").Compact
    torch.manual_seed(0)
    network = compact(num_feat=8, num_conv=1, upscale=2).requires_grad_(False)
    network.body[-1].weight *= 0.1
    network.body[-1].bias *= 0.1
    torch.save({"params_ema": network.state_dict()}, tmp_path / "a.pth")
    save_file(network.state_dict(), tmp_path / "a.safetensors")
    views = torch.rand(2, 3, 20, 30)
    expected = ssrt.load("bicubic", detail=network)(*views)
    for name in ("a.pth", "a.safetensors"):
        found = ssrt.load("bicubic", detail=tmp_path / name, precision="fp32")(*views)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)
    save_file(
        compact(num_in_ch=1, num_out_ch=1, num_feat=8, num_conv=1).state_dict(), tmp_path / "grey.safetensors"
    )
    save_file({"weight": torch.ones(3)}, tmp_path / "other.safetensors")
    torch.save([1, 2], tmp_path / "list.pth")
    for name, words in (("grey.safetensors", "RGB"), ("other.safetensors", "knows"), ("list.pth", "knows")):
        refused(["upscale", *pair, "-o", "out", "--detail", name], name, words)


@pytest.mark.parametrize(
    "kind",
    [{"block": 32}, {"block": 64}, {"channels_last": True}, {"channels_last": True, "side": 48}],
    ids=str,
)
def test_onnx_files_that_need_padding_or_have_their_channels_last(tmp_path, kind):
    views = torch.rand(2, 3, 21, 29, generator=torch.Generator().manual_seed(0))
    usual, found = (
        ssrt.load("bicubic", detail=write_onnx(tmp_path / f"{len(each)}.onnx", **each))(*views)
        for each in ({}, kind)
    )
    torch.testing.assert_close(found, usual, atol=1e-3, rtol=0)


def test_an_onnx_model_that_runs_out_of_memory_says_so(tmp_path):
    with pytest.raises(ssrt.SSRTError, match="ran out of memory"):
        ssrt.load("bicubic", detail=write_onnx(tmp_path / "huge.onnx", scale=100_000))


def test_the_old_format_is_read_without_torchs_reader_and_runs_no_code(tmp_path, monkeypatch):
    weights = torch.nn.BatchNorm2d(3).state_dict() | {
        "half": torch.rand(2, 3).bfloat16().T,
        "none": torch.ones(0),
    }
    weights |= {"view": weights["weight"][1:], "parameter": torch.nn.Parameter(torch.rand(2))}
    for name, content in (("old", {"params": weights}), ("code", {"params": _RunsCode()})):
        torch.save(content, tmp_path / f"{name}.pth", _use_new_zipfile_serialization=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(torch, "load")
    torch.testing.assert_close(load_plain(tmp_path / "old.pth"), {"params": weights})
    with pytest.raises(ssrt.SSRTError, match="unsafe"):
        load_plain(tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()
    whole = (tmp_path / "old.pth").read_bytes()
    torch.save({"none": torch.ones(0)}, tmp_path / "empty.pth", _use_new_zipfile_serialization=False)
    cuts = [whole[:length] for length in range(4, len(whole), 37)]
    for cut in (*cuts, (tmp_path / "empty.pth").read_bytes()[:-1]):
        (tmp_path / "cut.pth").write_bytes(cut)
        with pytest.raises(ssrt.SSRTError, match="damaged"):
            load_plain(tmp_path / "cut.pth")


@pytest.mark.slow
def test_a_face_model_is_refused_by_name(refused, pair):
    faces = pytest.importorskip("spandrel.architectures.GFPGAN").GFPGAN()
    torch.save({"params_ema": faces.half().state_dict()}, "faces.pth")
    refused(["upscale", *pair, "-o", "out", "--detail=faces.pth"], "faces.pth", "GFPGAN restores faces")


def test_an_extra_architecture_loads_and_one_that_dislikes_tiles_is_warned_of(tmp_path, caplog):
    network = pytest.importorskip("spandrel_extra_arches.architectures.SRFormer").SRFormer(
        embed_dim=12, depths=(1,), num_heads=(2,), window_size=8, upscale=2, upsampler="pixelshuffledirect"
    )
    swin = pytest.importorskip("spandrel.architectures.SwinIR").SwinIR(
        embed_dim=12, depths=[1], num_heads=[2], window_size=8, upscale=2, upsampler="pixelshuffledirect"
    )
    for name, each in (("srformer", network), ("swinir", swin)):
        torch.save(each.state_dict(), tmp_path / f"{name}.pth")
        assert (
            _load_spandrel(tmp_path / f"{name}.pth", torch.device("cpu"), "fp32")(torch.rand(3, 16, 16))
            .isfinite()
            .all()
        )
    assert "SwinIR is not meant for tiles" in caplog.text
