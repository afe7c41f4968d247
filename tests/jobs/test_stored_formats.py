"""What an earlier release stored still opens, counts as done, or goes on."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from browser import api_client, settled_items
from helpers import QUICK, ROOT
from PIL import Image
from specimens import assert_views, bars, decoded_frames, drawn_scene, scene

import ssrt
from ssrt.migrations import RETIRED_RECIPES
from ssrt.training.initialise import initial_model
from ssrt.training.optimisers import learning_rate
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Optimiser

STORED = ROOT / "tests/stored"
of_986596e = pytest.mark.parametrize("stored", ["986596e"], indirect=True)


@pytest.fixture(autouse=True)
def stored(tmp_path, request):
    shutil.copytree(STORED / getattr(request, "param", "2d35a51"), tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("in -o plain --scale=2", 4),
        (
            "in -o sized --size=200x100 --denoise=0.5 --match-colour --swap --quality=70 --to=over-under "
            "--end=0.08 --no-stereo-tag",
            4,
        ),
        ("in/camera.mpo in/clip.mkv -o screen --scale=1.5 --for=quest --converge=1", 2),
    ],
)
@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_finished_outputs_count_as_done(cli, arguments, count, dry_run):
    result = cli("upscale", *arguments.split(), "--model=bicubic", *dry_run)
    assert f"{count} skipped as already done, 0 failed" in result.err


def test_damage_between_the_samples_of_an_old_seal_is_seen(cli, monkeypatch):
    monkeypatch.setattr("ssrt.jobs.records.tail.is_sealed", lambda *_: True)
    content = bytearray(Path("plain/two_L_x2.png").read_bytes())
    content[200:300] = bytes(100)
    Path("plain/two_L_x2.png").write_bytes(content)
    assert (
        "two_L_x2.png: it exists already, but was changed" in cli("upscale", "in", "-o", "plain", *QUICK).err
    )


@pytest.mark.usefixtures("short_pieces")
@pytest.mark.parametrize("output", ["videos/out.mkv", "videos/out.mp4"])
def test_an_interrupted_video_goes_on(cli, output):
    assert "resuming after frame 10" in cli("upscale", "videos/in.mkv", "-o", output, *QUICK).err
    assert bars(output) == list(range(14))


def test_a_training_run_goes_on(cli):
    assert "resuming after step 1" in cli("train", "recipe.toml", "--data=data", "-o", "run").err
    assert [json.loads(row)["step"] for row in Path("run/metrics.jsonl").read_text().splitlines()] == [1, 3]


def test_weights_give_the_same_results(tmp_path):
    left, right = (view[:16, :24].copy() for view in scene(160))
    upscale = ssrt.load(tmp_path / "run/model.safetensors", precision="fp32")
    earlier = Image.open(STORED / "986596e/result-of-2d35a51-weights.png")
    np.testing.assert_allclose(np.hstack(upscale(left, right)), np.array(earlier, int), atol=1)


def test_the_queue_opens_and_its_waiting_job_is_done(tmp_path):
    with api_client(tmp_path / "queue") as client:
        photo, video = settled_items(client)
        outlook = client.post("/api/queue/outlook", json={"settings": photo["results"][0]["settings"]}).json()
        assert outlook[photo["id"]]["made"] == [photo["results"][0]["id"]]
        assert [item["results"][0]["files"] for item in (photo, video)] == [
            ["camera_x2.mpo"],
            ["clip_x3.mkv"],
        ]
        download = client.get(f"/api/queue/items/{photo['id']}/results/{photo['results'][0]['id']}/files/0")
        assert download.content == (tmp_path / "plain/camera_x2.mpo").read_bytes()


@of_986596e
@pytest.mark.parametrize("arguments", ["-o plain", "-o screen --for=quest"])
def test_outputs_of_the_earlier_weights_and_cues_count_as_done(cli, arguments):
    result = cli("upscale", "in", *arguments.split(), "--scale=1", "--quality=30")
    assert result.err == "0 upscaled, 4 skipped as already done, 0 failed\n"


@of_986596e
@pytest.mark.parametrize("model", ["clean", "clean-small"])
def test_a_result_of_the_earlier_clean_counts_under_both_its_names(cli, model):
    command = ["in", "-o", "plain", "--scale=1", "--quality=30", "--dry-run", "--model", model]
    assert "lossless_FSBS_x1.png (already done)" in cli("upscale", *command).out


@of_986596e
@pytest.mark.parametrize(
    "arguments", ["card.jpg --no-align", "upside-down.mpo --to=over-under", "wrong_SBS.jpg --to=over-under"]
)
def test_outputs_of_misread_inputs_are_outdated(cli, arguments):
    result = cli(
        "upscale",
        *f"misread/{arguments}".split(),
        "-o",
        "wrong",
        "--scale=1",
        "--model=bicubic",
        "--quality=60",
    )
    assert (result.code, "it exists already, but was" in result.err) == (1, True)


@of_986596e
def test_a_crossed_card_that_was_recorded_as_left_first_is_read_rightly(tmp_path):
    assert_views(ssrt.read(tmp_path / "wrong/card_x1.jpg"), drawn_scene(3, 200, 150))


@of_986596e
@pytest.mark.usefixtures("short_pieces")
@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ("default.mkv", ""),
        ("named.mkv --model=clean", ", with the clean-small model"),
        ("quest.mp4 --for=quest --model=fast", ""),
    ],
)
def test_a_video_goes_on_with_the_weights_that_it_began_with(cli, arguments, model):
    result = cli("upscale", "videos/in_SBS.mkv", "--scale=2", "-o", *f"videos/{arguments}".split())
    assert f"resuming after frame 10{model}" in result.err
    assert len(decoded_frames(result.out.strip())) == 14


@of_986596e
def test_a_run_keeps_the_teacher_that_it_began_with(cli):
    for step in (1, 2):
        assert (
            f"resuming after step {step}"
            in cli("train", "recipe.toml", "--data=data", "-o", "run", "--stop-after=0").err
        )
        assert torch.load("run/checkpoint.pt")["recipe"]["loss"]["teacher"] == "clean-small"


def test_a_recipe_whose_base_is_retired_still_opens(tmp_path):
    (tmp_path / "mine.toml").write_text("base = 'gpu-clean-more'\nseed = 9")
    recipe = read_recipe(str(tmp_path / "mine.toml"))
    assert (recipe.seed, recipe.minutes, recipe.data.batch, recipe.data.sizes) == (9, 2, 24, (1, 0.7))
    assert initial_model(recipe).config == replace(
        ssrt.load_weights("clean-small").config, channels=64, channel_heads=4
    )


@pytest.mark.parametrize("name", tomllib.loads(RETIRED_RECIPES.read_text()))
def test_every_retired_recipe_opens(name):
    assert read_recipe(name).version == 2


def test_a_schedule_that_took_up_another_runs_keeps_its_rates(tmp_path):
    (tmp_path / "mine.toml").write_text("optimiser = { hold = 0.1, schedule_from = 0.3 }")
    rest, whole = read_recipe(str(tmp_path / "mine.toml")).optimiser, Optimiser(hold=0.1)
    for done in (0, 0.1, 0.5, 1):
        assert learning_rate(rest, 9, done) == pytest.approx(learning_rate(whole, 9, 0.3 + 0.7 * done))


@pytest.mark.parametrize("stored", ["3c4a049"], indirect=True)
def test_a_run_with_retired_keys_goes_on_with_its_optimisers(cli):
    result = cli("train", "retired.toml", "--data=data", "-o", "retired")
    assert (result.code, "resuming after step 1" in result.err) == (0, True), result.err
    adamw = torch.load("retired/checkpoint.pt")["learner"]["optimisers"][0]
    assert {int(each["step"]) for each in adamw["state"].values()} == {3}


@pytest.mark.parametrize("stored", ["3c4a049"], indirect=True)
def test_the_retired_gan_loss_becomes_todays(tmp_path, caplog):
    assert read_recipe(str(tmp_path / "adversarial.toml")).loss.pixel_discriminator > 0
    assert "loss.adversarial is retired" in caplog.text
