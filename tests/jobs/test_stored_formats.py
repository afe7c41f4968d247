"""What an earlier release stored still opens, counts as done, or goes on."""

import json
import shutil
from pathlib import Path

import pytest
from browser import api_client, settled_items
from helpers import QUICK, ROOT
from specimens import bars, scene

import ssrt


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(ROOT / "tests/stored/2d35a51", tmp_path, dirs_exist_ok=True)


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
    assert upscale(left, right)[0].std() == pytest.approx(55.5885, abs=0.002)


def test_the_queue_opens_and_its_waiting_job_is_done(tmp_path):
    with api_client(tmp_path / "queue") as client:
        photo, video = settled_items(client)
        outlook = client.post("/api/queue/outlook", json={"settings": photo["results"][0]["settings"]}).json()
        assert outlook[photo["id"]]["isMade"]
        assert [item["results"][0]["files"] for item in (photo, video)] == [
            ["camera_x2.mpo"],
            ["clip_x3.mkv"],
        ]
        download = client.get(f"/api/queue/items/{photo['id']}/results/{photo['results'][0]['id']}/files/0")
        assert download.content == (tmp_path / "plain/camera_x2.mpo").read_bytes()
