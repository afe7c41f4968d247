"""Whole runs, and their folders."""

import json
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import PARITY, write_pictures
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ssrt
from ssrt.training.run import claim

RECIPE = """
base = "smoke"
steps = 30
checkpoint_every = 10
model.scale = 2
data.width = 8
synthetic.share = 0.3
optimiser.name = "muon"
"""
COMMAND = ["train", "recipe.toml", "--data=data", "--device=cpu", "--precision=fp32"]


@pytest.fixture(autouse=True)
def recipe(data, tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)


def metrics(folder):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def weights(folder):
    return ssrt.load_weights(f"{folder}/model.safetensors").state_dict()


def test_training_learns_and_fills_its_folder(cli):
    result = cli(*COMMAND, "-o", "run", "--val=data", "--steps=25")
    assert Path(result.out.strip()) == Path("run/model.safetensors")
    rows = metrics("run")
    assert [row["step"] for row in rows] == [10, 20, 25]
    assert rows[-1]["psnr"] > rows[0]["psnr"]
    scores = cli("eval", "data", "--model=run/model.safetensors", "--precision=fp32", "--json")
    assert json.loads(scores.out)["pair"]["psnr"] == pytest.approx(rows[-1]["psnr"])
    events = EventAccumulator("run").Reload().Scalars("psnr")
    assert {event.step: event.value for event in events} == pytest.approx(
        {row["step"]: row["psnr"] for row in rows}
    )
    assert json.loads(Path("run/recipe.json").read_text())["steps"] == 25
    with Image.open("run/plot.png") as plot:
        assert plot.width > 400
    assert Path("run/best.safetensors").read_bytes() == Path("run/model.safetensors").read_bytes()
    assert len(list(Path("run/crops").iterdir())) == 3


@pytest.mark.slow
def test_a_killed_run_ends_like_an_unbroken_one(cli):
    command = [sys.executable, "-m", "ssrt", *COMMAND, "--threads=1", "--steps=60", "-o"]
    for checkpoints in (1, 3):
        with subprocess.Popen([*command, "broken"]) as process:
            while not Path("broken/metrics.jsonl").exists() or len(metrics("broken")) < checkpoints:
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
    assert metrics("broken")[-1]["step"] < 60
    for folder in ("broken", "whole"):
        subprocess.run([*command, folder], check=True)
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert [row["loss"] for row in metrics("broken")] == [row["loss"] for row in metrics("whole")]


def test_the_checkpoint_alone_restores_a_folder(cli):
    cli(*COMMAND, "-o", "run", "--steps=2")
    model = Path("run/model.safetensors")
    before = model.read_bytes()
    model.unlink()
    assert cli(*COMMAND, "-o", "run", "--steps=2", "--micro-batch=1").code == 0
    assert model.read_bytes() == before


@pytest.mark.slow
def test_two_processes_match_one(cli):
    Path("recipe.toml").write_text(RECIPE + "data.batch = 3")  # Three pairs make unequal shares.
    command = [*COMMAND, "--steps=12", "--val=data", "--micro-batch=1", "-o"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    two = subprocess.run(
        [*torchrun, "--nproc-per-node=2", "-m", "ssrt", *command, "two"], capture_output=True, text=True
    )
    assert two.returncode == 0, two.stderr
    assert len(two.stdout.splitlines()) == 1
    cli(*command, "one")
    for name in ("loss", "psnr"):
        assert [row[name] for row in metrics("two")] == pytest.approx(
            [row[name] for row in metrics("one")], rel=1e-5
        )
    torch.testing.assert_close(weights("two"), weights("one"), rtol=0, atol=1e-4)


def test_minutes_stretch_the_schedule(cli, monkeypatch):
    seconds = iter(range(1000))
    monkeypatch.setattr(
        "ssrt.training.loop.time", SimpleNamespace(perf_counter=seconds.__next__, monotonic=int)
    )
    cli(*COMMAND, "-o", "run", "--minutes=0.25")
    first, last = metrics("run")
    assert last["seconds"] == 15
    assert last["rate"] < first["rate"] / 10
    assert cli(*COMMAND, "-o", "other", "--minutes=1", "--steps=1").code == 2


@pytest.mark.parametrize("scale", [2, 3])
def test_fine_tuning_keeps_all_the_weights_that_fit(cli, scale):
    Path("recipe.toml").write_text(RECIPE + "optimiser.rate = 0\noptimiser.final_rate = 0")
    source = ssrt.load_weights(PARITY / "narrow_x3.tar")
    ssrt.save_weights(source, "source.safetensors")
    command = [*COMMAND, "-o", "run", "--steps=1", "--model=source.safetensors", "--scale", scale]
    cli(*command)
    tuned = weights("run")
    changed = {name for name, weight in source.state_dict().items() if not torch.equal(weight, tuned[name])}
    assert {name.partition(".")[0] for name in changed} == (set() if scale == 3 else {"upsampler"})
    assert ssrt.load("run/model.safetensors").scale == scale
    Path("source.safetensors").unlink()
    assert cli(*command).code == 0


def test_a_folder_that_is_not_this_run_is_left_alone(cli, refused, data):
    command = [*COMMAND, "-o", "run", "--steps=1"]
    cli(*command)
    refused([*command, "--steps=2"], "checkpoint.pt", "steps was 1 and is now 2")
    refused([*command, "--scale=3"], "model.scale was 2 and is now 3")
    with claim(Path("run")):
        refused(command, "run", "another process")
    write_pictures(data, "new_L.png", "new_R.png")
    refused(command, "started on 1 pairs", "now 2 pairs")
    torch.save(torch.load("run/checkpoint.pt") | {"version": 4}, "run/checkpoint.pt")
    refused(command, "checkpoint.pt", "upgrade ssrt")
    Path("run/checkpoint.pt").write_text("damaged")
    refused(command, "checkpoint.pt", "damaged")
    Path("run/checkpoint.pt").unlink()
    refused(command, "model.safetensors", "exists")


@pytest.mark.parametrize("every", [1, 10])
def test_divergence_never_reaches_the_checkpoint(cli, every):
    Path("recipe.toml").write_text(RECIPE.replace("every = 10", f"every = {every}") + "optimiser.rate = 1e30")
    result = cli(*COMMAND, "-o", "run")
    assert result.code == 1
    assert "diverged" in result.err
    assert all(
        weight.isfinite().all() for weight in torch.load("run/checkpoint.pt")["learner"]["model"].values()
    )
    assert all(row["loss"] < 10 for row in metrics("run"))
