"""What is written in `model/` is what runs: in every engine, in training and in an export."""

import contextlib
import json
import re
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from helpers import ROOT, random_model, run
from torch import nn

import ssrt
from ssrt.export.network import to_onnx
from ssrt.export.runtime import open_session
from ssrt.model import channel, layers, merge, neighbourhood, network, stage, variants
from ssrt.model.operations import count_operations
from ssrt.training.network import Trainable

each_engine = pytest.mark.parametrize("engine", ["torch", "baseline"], indirect=True)


def gated_by(activation):
    def forward(self, features):
        gate, value = self.project(features).chunk(2, dim=-1)
        return self.output(activation(gate) * value)

    return forward


def changed(function, change):
    return lambda *arguments: change(function(*arguments))


def post_norm(self, features):
    return self.feed_forward_norm(features + self.gamma * self.feed_forward(features))


def merge_first(self, features, search=0):
    return self.blocks(features if self.merge is None else self.merge(features, search))


def wide_projection(self, channels, outputs):
    nn.Module.__init__(self)
    self.pointwise = nn.Linear(channels, outputs)
    self.depthwise = nn.Conv2d(outputs, outputs, 5, padding=2, groups=outputs)


EDITS = {
    "no gelu": (layers.GatedFeedForward, "forward", gated_by(lambda gate: gate)),
    "tanh gelu": (layers.GatedFeedForward, "forward", gated_by(lambda x: F.gelu(x, approximate="tanh"))),
    "projection": (layers.Projection, "forward", changed(layers.Projection.forward, F.leaky_relu)),
    "5x5": (layers.Projection, "__init__", wide_projection),
    "windows": (channel, "window_attention", changed(channel.window_attention, lambda x: 0.99 * x)),
    "neighbours": (neighbourhood, "tile_bias", changed(neighbourhood.tile_bias, lambda x: 2 * x)),
    "merge": (merge.CrossMerge, "borrow", changed(merge.CrossMerge.borrow, torch.tanh)),
    "block": (stage.TransformerBlock, "feed", post_norm),
    "stage": (stage.Stage, "forward", merge_first),
    "network": (network.SSRT, "embed", changed(network.SSRT.embed, F.relu)),
}


def assert_runs_as_written(model, upscale):
    views = torch.rand(2, 1, 3, 37, 22)
    errors = (torch.cat(upscale(*views, 1)) - torch.cat(model(*views, 1))).abs()
    assert errors.quantile(0.8) < 3e-6  # Rounding may break a tie between two patches either way.
    assert errors.max() < 1e-2


def assert_trains_as_written(model, engine):
    views, weights = torch.rand(2, 3, 9, 14), [*model.parameters()]
    results = Trainable(model, "fp32", engine=engine)(views, [1, 1]), torch.cat(model(*views.chunk(2)))
    gradients = (
        torch.autograd.grad(each.square().mean(), weights, materialize_grads=True) for each in results
    )
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("edit", EDITS)
def test_auto_runs_an_edit_and_says_so_in_one_line(edit, monkeypatch, caplog):
    monkeypatch.setattr(*EDITS[edit])
    model = random_model()
    assert_runs_as_written(model, ssrt.load(model, device="cpu", precision="fp32"))
    (line,) = caplog.messages
    assert "(edited)" in line
    assert_trains_as_written(model, "auto")


@each_engine
@pytest.mark.parametrize("edit", EDITS)
def test_a_named_engine_refuses_an_edit_that_zero_gains_hide(edit, engine, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    with pytest.raises(ssrt.SSRTError, match="--engine auto or plain"):
        ssrt.load(ssrt.SSRT(random_model().config), engine=engine)


@each_engine
def test_training_notices_an_edit_of_the_gradients_alone(engine, monkeypatch):
    monkeypatch.setattr(layers.GatedFeedForward, "forward", gated_by(lambda gate: F.gelu(gate).detach()))
    assert ssrt.load(random_model(), engine=engine).engine == engine
    assert_trains_as_written(random_model(), "auto")
    with pytest.raises(ssrt.SSRTError, match="GatedFeedForward no longer"):
        Trainable(random_model(), "fp32", engine=engine)


@each_engine
@pytest.mark.parametrize(
    "place", ["", "stages.0", "stages.0.merge", "stages.1.blocks.0", "stages.1.blocks.0.feed_forward.project"]
)
@pytest.mark.parametrize("how", ["subclass", "hook"])
def test_a_subclass_or_a_hook_runs_in_a_named_engine(engine, place, how, caplog):
    def change(result):
        return tuple(map(torch.sin, result)) if isinstance(result, tuple) else result.sin()

    module = (model := random_model()).get_submodule(place)
    if how == "hook":
        module.register_forward_hook(lambda _, __, result: change(result))
    else:
        module.__class__ = type("Mine", (type(module),), {"forward": changed(type(module).forward, change)})
    assert_runs_as_written(model, ssrt.load(model, engine=engine, precision="fp32"))
    (line,) = caplog.messages
    assert "as they are written" in line
    assert_trains_as_written(model, engine)


def test_one_module_with_another_setting_is_noticed():
    model = random_model()
    model.stages[1].blocks[1].feed_forward_norm.eps = 0.1
    assert_runs_as_written(model, ssrt.load(model, device="cpu", precision="fp32"))


@pytest.mark.parametrize("engine", ["torch", "baseline", "plain"], indirect=True)
def test_the_stock_network_runs_without_a_word_and_leaves_the_random_state_alone(engine, caplog):
    model, state = random_model(), torch.get_rng_state()
    with torch.inference_mode():
        upscale = ssrt.load(model, engine=engine, precision="fp32")
    assert torch.equal(torch.get_rng_state(), state)
    assert upscale.engine == engine
    assert_runs_as_written(model, upscale)
    assert_trains_as_written(model, engine)
    assert caplog.messages == []


@pytest.mark.parametrize("edit", ["no gelu", "windows", "merge"])
@pytest.mark.slow
def test_an_export_has_the_edit(edit, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    model, views = random_model(blocks="tatb"), torch.rand(2, 1, 3, 21, 9)
    torch.testing.assert_close(
        open_session(to_onnx(model, 1))(*views), [*model(*views, 1)], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("edit", "cause"), [("network", "edited"), ("neighbours", "any height and width")])
def test_an_export_refuses_what_it_cannot_follow(edit, cause, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    with pytest.raises(ssrt.SSRTError, match=cause):
        to_onnx(random_model(neighbourhood=9), 0)


def test_saving_a_module_that_the_configuration_does_not_name_warns(tmp_path, caplog):
    model = random_model()
    model.stages[0].merge.__class__ = type("Mine", (merge.CrossMerge,), {})
    ssrt.save_weights(model, tmp_path / "mine.safetensors")
    assert "will not load with Mine" in caplog.text


class Mixer(nn.Module):
    """A layer that serves as an attention or as a merge."""

    def __init__(self, config):
        super().__init__()
        self.mix = nn.Linear(config.channels, config.channels)

    def forward(self, features, search=0):
        return features + 0.1 * self.mix(features.flip(0) + features.mean(dim=2, keepdim=True))


@pytest.mark.parametrize(("table", "setting"), [("ATTENTIONS", "blocks"), ("MERGES", "cross_attention")])
@pytest.mark.slow
def test_a_new_attention_or_merge_trains_scores_and_exports(table, setting, cli, data, monkeypatch):
    monkeypatch.setitem(getattr(variants, table), "mixer", Mixer)
    Path("mine.toml").write_text(f"base = 'smoke'\nsteps = 2\nmodel.{setting} = 'mixer'")
    trained = cli("train", "mine.toml", "--data=data", "--val=data", "-o", "run")
    assert trained.code == 0, trained.err
    assert trained.err.count("Mixer (no fast version)") == 1
    model, views = ssrt.load_weights("run/model.safetensors"), torch.rand(2, 1, 3, 9, 21)
    assert_runs_as_written(model, ssrt.load("run/model.safetensors", precision="fp32"))
    torch.testing.assert_close(open_session(to_onnx(model, 0))(*views), [*model(*views)], atol=1e-4, rtol=0)
    assert count_operations(model.config, 8, 8) > 0


@pytest.mark.slow
def test_the_manuals_walk_through(data, tmp_path):
    blocks = re.findall(r"```\w*\n(.*?)```", (ROOT / "docs/changing-the-network.md").read_text("utf-8"), re.S)
    layer, recipe, commands = blocks[:3]
    (tmp_path / "mine.py").write_text(f"{layer}\nopen('imported', 'w')")
    (tmp_path / "mlp.toml").write_text(recipe)
    printed = [
        run(sys.executable, "-m", *line.replace("PICTURES", "data").split(), cwd=tmp_path).strip()
        for line in commands.splitlines()
    ]
    assert (printed[0], printed[2]) == (str(Path("runs/mlp/model.safetensors")), "mlp.onnx")
    assert json.loads(printed[1])["pair"]["psnr"] > 15
    views = torch.rand(2, 1, 3, 9, 21)
    assert open_session((tmp_path / "mlp.onnx").read_bytes())(*views)[0].isfinite().all()
    (tmp_path / "imported").unlink()
    with (
        contextlib.chdir(tmp_path),
        pytest.raises(ssrt.SSRTError, match=r"--layers gives its file\), not 'MLP'"),
    ):
        ssrt.load("runs/mlp/model.safetensors")
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(("text", "words"), [("1 / 0", "ZeroDivisionError"), ("class (", "SyntaxError")])
def test_a_file_of_layers_that_fails_is_named(refused, data, text, words, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(text)
    refused(["eval", "data", "--layers=mine.py"], "mine.py", words)
