import json
from dataclasses import asdict

import pytest
import torch
from helpers import PARITY, random_model
from safetensors.torch import save_file

import ssrt


def test_round_trip(tmp_path):
    model = random_model(scale=3, upsampler="direct").to(memory_format=torch.channels_last)
    ssrt.save_weights(model, tmp_path / "new" / "model.safetensors")
    loaded = ssrt.load_weights(tmp_path / "new" / "model.safetensors")
    assert loaded.config == model.config
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_saving_overwrites_only_when_asked(weights_x2):
    with pytest.raises(ssrt.SSRTError, match="exists already"):
        ssrt.save_weights(random_model(scale=3), weights_x2)
    assert ssrt.load(weights_x2).scale == 2
    ssrt.save_weights(random_model(scale=3), weights_x2, overwrite=True)
    assert ssrt.load(weights_x2).scale == 3


def test_the_authors_shapes_give_the_configuration():
    config = ssrt.Config(scale=3, channels=32, stages=3, channel_heads=2, neighbourhood=5, window=8)
    assert ssrt.load_weights(PARITY / "narrow_x3.tar", window=8).config == config


def test_the_content_decides_the_format_not_the_name(tmp_path):
    checkpoint = torch.load(PARITY / "two_stage_x2.tar", weights_only=True)
    torch.save(checkpoint, tmp_path / "new.bin")
    assert ssrt.load_weights(tmp_path / "new.bin").config == ssrt.Config(scale=2, stages=2)


def test_pytorchs_old_format_opens(tmp_path):
    checkpoint = torch.load(PARITY / "two_stage_x2.tar", weights_only=True)
    torch.save(checkpoint, path := tmp_path / "old.bin", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(
        *(ssrt.load_weights(each).state_dict() for each in (path, PARITY / "two_stage_x2.tar"))
    )


def test_loading_leaves_the_random_state_alone(weights_x2):
    state = torch.get_rng_state()
    ssrt.load(weights_x2)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_pickle_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    torch.save({"model_state_dict": Touch()}, tmp_path / "model.tar")
    with pytest.raises(ssrt.SSRTError, match=r"model\.tar: .*unsafe"):
        ssrt.load(tmp_path / "model.tar")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda header, tensors: header.update(version=2), "upgrade ssrt"),
        (lambda header, tensors: header.pop("config"), "no network configuration"),
        (lambda header, tensors: header["config"].update(colour=1), "unknown setting 'colour'"),
        (lambda header, tensors: header["config"].update(channels=64), "does not fit"),
        (lambda header, tensors: header["config"].update(stages=10**9), "incomplete"),
        (lambda header, tensors: tensors.pop("stem.bias"), "stem.bias is missing"),
        (lambda header, tensors: tensors.update(extra=torch.ones(1)), "extra of shape"),
        (lambda header, tensors: tensors["stem.bias"].fill_(torch.nan), "stem.bias is not finite"),
    ],
)
def test_loading_is_strict(damage, message, tmp_path):
    model = random_model()
    header, tensors = {"version": 1, "config": asdict(model.config)}, model.state_dict()
    damage(header, tensors)
    save_file(tensors, tmp_path / "model.safetensors", {"ssrt": json.dumps(header)})
    with pytest.raises(ssrt.SSRTError, match=rf"model\.safetensors: .*{message}"):
        ssrt.load(tmp_path / "model.safetensors")


@pytest.mark.parametrize(
    "content",
    [
        [1, 2],
        {"state_dict": {}},
        {"model_state_dict": {"fc.weight": torch.ones(2)}},
        {"model_state_dict": {"a": 1}},
    ],
)
def test_other_checkpoints_are_refused(content, tmp_path):
    torch.save(content, tmp_path / "other.tar")
    with pytest.raises(ssrt.SSRTError, match=r"other\.tar: not an SSRT checkpoint"):
        ssrt.load(tmp_path / "other.tar")


@pytest.mark.parametrize("share", [0, 0.0001, 0.01, 0.5, 0.999])
def test_cut_off_files_are_refused(share, weights_x2, tmp_path):
    for whole in (weights_x2, PARITY / "narrow_x3.tar"):
        content = whole.read_bytes()
        (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
        with pytest.raises(ssrt.SSRTError, match=r"cut: .*cut off"):
            ssrt.load(tmp_path / "cut")
