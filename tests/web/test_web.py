"""The page's server, without a browser."""

import io
import json
import socket
import sys
import tempfile
import threading
import time
import zipfile
from functools import partial
from itertools import product
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from browser import api_client, pictures_in, settled_items
from detail_models import write_onnx
from specimens import encoded, eyes, mpo, numbered_frames, write_video

import ssrt
from ssrt.detail import transfer
from ssrt.geometry.report import describe_pair
from ssrt.jobs.events import Progressed
from ssrt.jobs.photo import upscale_photo
from ssrt.jobs.request import Request
from ssrt.jobs.runner import Outcome
from ssrt.notices import warn
from ssrt.web import guard, server
from ssrt.web.access import Access, address_if_running
from ssrt.web.facts import eye_names
from ssrt.web.options import Options
from ssrt.web.schemas import QueueItem
from ssrt.web.server import claim_queue
from ssrt.web.uploads import stored_name

PHOTO = mpo([encoded(view) for view in eyes()])


@pytest.fixture
def client(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    with api_client(tmp_path / "queue") as opened:
        yield opened
    assert not list((tmp_path / "temporary").iterdir())


def dropped(client, files):
    for name, content in files.items():
        assert client.put("/api/queue/files", params={"name": name}, content=content).status_code == 200
    return settled_items(client)


def finished(client, item, **settings):
    client.post("/api/queue/start", json={"items": [item["id"]], "settings": {"model": "bicubic"} | settings})
    return next(each for each in settled_items(client) if each["id"] == item["id"])


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example:8123"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:9"},
    ],
    ids=str,
)
def test_other_hosts_and_origins_are_refused(client, headers):
    assert [
        client.request(*each, headers=headers).status_code
        for each in (("GET", "/"), ("POST", "/api/queue/example"))
    ] == [403, 403]
    local = {"Host": "localhost:8123", "Origin": "http://localhost:8123"}
    page = client.get("/", headers=local, params={"token": client.app.state.access.secret})
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_uploads_are_limited(client, monkeypatch):
    monkeypatch.setattr(guard, "UPLOAD_BYTES", 10)
    put = partial(client.put, "/api/queue/files?name=a.png")
    assert [put(content=each).status_code for each in (bytes(10), bytes(11), iter([b"a"]))] == [200, 413, 411]


@pytest.mark.parametrize(
    "name", ["../../up.mpo", 'a"; b\r\nX: é.mpo', "..", "é" * 300 + ".mpo"], ids=range(4)
)
def test_any_name_stays_inside_and_comes_back_as_text(client, tmp_path, name):
    (item,) = dropped(client, {name: PHOTO})
    (stored,) = (path for path in tmp_path.rglob("*") if path.is_file() and path.read_bytes() == PHOTO)
    assert stored.parent.parent == tmp_path / "queue/files"
    (result,) = finished(client, item)["results"]
    download = client.get(f"/api/queue/items/{item['id']}/results/{result['id']}/files/0")
    assert quote(result["files"][0]) in download.headers["Content-Disposition"]
    assert download.content.startswith(b"\xff\xd8")


@pytest.mark.parametrize("end", [".safetensors", "_180x180_FSBS.jpg", ".vr.jpg"])
def test_a_long_name_keeps_its_tags_and_its_suffix(end):
    assert stored_name("é" * 300 + end).endswith(end)


def outlook(client, **settings):
    body = {"settings": {"model": "bicubic"} | settings}
    return [*client.post("/api/queue/outlook", json=body).json().values()]


def zipped_names(client, **settings):
    answer = client.get(
        "/api/queue/all.zip", params={"settings": json.dumps({"model": "bicubic"} | settings)}
    )
    return zipfile.ZipFile(io.BytesIO(answer.content)).namelist()


def test_a_result_is_current_whatever_clicks_led_to_its_job(client):
    (item,) = dropped(client, {"a.mpo": PHOTO})
    (result,) = finished(client, item)["results"]
    for left, is_current in ((0, True), (1, False), (0, True)):
        client.post(f"/api/queue/items/{item['id']}/order", json={"left": left})
        settled_items(client)
        (row,) = outlook(client, scale=4, to="mpo", align=False, match_colour=False)
        assert row["made"] == row["valid"] == row["best"] == [result["id"]] * is_current


def test_download_all_holds_each_items_latest_result_unless_it_tells_too_much(client):
    first, second = dropped(client, {"a.mpo": PHOTO, "b.mpo": PHOTO})
    for item, settings in ((first, {"scale": 3}), (first, {"scale": 2}), (second, {"strip_metadata": True})):
        finished(client, item, **settings)
    assert zipped_names(client, scale=1) == ["a_x2.mpo", "b_x4.mpo"]
    assert zipped_names(client, scale=3) == ["a_x3.mpo", "b_x4.mpo"]
    assert zipped_names(client, strip_metadata=True) == ["b_x4.mpo"]


def test_a_result_whose_file_is_gone_is_offered_again(client, tmp_path):
    finished(client, *dropped(client, {"a.mpo": PHOTO}))
    assert not outlook(client)[0]["isDue"]
    next((tmp_path / "queue/results").rglob("*.mpo")).unlink()
    assert outlook(client)[0]["isDue"]
    assert settled_items(client)[0]["results"] == []


def test_a_videos_times_block_only_that_video_and_its_label_is_true(client, tmp_path):
    write_video(tmp_path / "in.mkv", numbered_frames(6), tag="left_right")
    dropped(client, {"in.mkv": (tmp_path / "in.mkv").read_bytes(), "a.mpo": PHOTO})
    for times in ({"start": 9}, {"start": 0.2, "end": 0.1}):
        assert ["problem" in row for row in outlook(client, **times)] == [True, False]
    video, photo = outlook(client, screen="vision-pro", codec="h264")
    assert video["label"] == "Side by side, bicubic model, aligned, H264"
    assert photo["label"].startswith("for Vision Pro")


@pytest.mark.parametrize("suffix", ["webp", "mp4"])
def test_each_kind_of_wiggle_is_a_result_of_its_own(client, suffix):
    (item,) = dropped(client, {"a.mpo": PHOTO})
    finished(client, item, to="wiggle")
    results = finished(client, item, to=f"wiggle.{suffix}")["results"]
    assert [each["files"] for each in results] == [[f"a_x4.{suffix}"], ["a_x4.gif"]]


def test_the_left_of_two_files_is_known_by_its_name(client):
    files = {name: encoded(view) for name, view in zip(("a_R.jpg", "a_L.jpg"), eyes(), strict=True)}
    dropped(client, files)
    client.post("/api/queue/pair")
    for _ in range(3000):
        if len(items := settled_items(client)) == 1:
            break
        time.sleep(0.01)
    assert [[file.rpartition("/")[2] for file in item["files"]] for item in items] == [["a_L.jpg", "a_R.jpg"]]


def test_problems_are_told_without_folders_or_options(client):
    items = dropped(client, {"a.mpo": PHOTO, "flat.jpg": encoded(eyes()[0]), "cut.mpo": PHOTO[:30]})
    assert [item["state"] for item in items] == ["ready", "unclear", "refused"]
    assert all(item["message"] for item in items[1:])
    assert not [word for word in ("--", "queue", "cut.mpo") for item in items if word in item["message"]]
    client.post("/api/queue/remove", json={"items": [items[0]["id"]]})
    assert client.post(f"/api/queue/items/{items[0]['id']}/part").status_code == 404


def test_a_video_is_previewed_and_upscaled(client, tmp_path):
    write_video(tmp_path / "in.mkv", numbered_frames(6), tag="left_right")
    (item,) = dropped(client, {"in.mkv": (tmp_path / "in.mkv").read_bytes()})
    tile = client.post(f"/api/queue/items/{item['id']}/after", json={"settings": {"model": "bicubic"}})
    assert [each.shape for each in pictures_in(tile)] == [(128, 128, 3)] * 2
    assert finished(client, item, scale=2)["results"][0]["files"] == ["in_x2.mkv"]
    message = finished(client, item, to="mpo")["message"]
    assert message == "an MPO is for photos, not videos. Choose another kind of file."


def test_a_preview_takes_the_network_of_the_whole_view(client, monkeypatch):
    (item,) = dropped(client, {"a.mpo": PHOTO})

    def tile():
        settings = {"model": "fast", "scale": 2}
        return (
            client.post(f"/api/queue/items/{item['id']}/after", json={"settings": settings})
            .raise_for_status()
            .content
        )

    at_full_resolution = tile()
    monkeypatch.setattr("ssrt.weights.bundled.HD_PIXELS", 16 * 16 + 1)
    assert tile() != at_full_resolution


def test_a_result_keeps_its_own_warnings_and_no_other_threads(client, monkeypatch):
    def noisy(*arguments):
        (other := threading.Thread(target=warn, args=["another file's trouble", "b.mpo"])).start()
        other.join()
        return upscale_photo(*arguments)

    monkeypatch.setattr("ssrt.jobs.runner.upscale_photo", noisy)
    (result,) = finished(client, *dropped(client, {"a: b.mpo": PHOTO}), align=True)["results"]
    assert result["notes"] == ["the views have too few matching points, and are not aligned or matched"]


def test_a_port_in_use_is_named(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused(
            ["ui", "--no-browser", "--port", taken.getsockname()[1]], str(taken.getsockname()[1]), "--port"
        )


def test_the_detail_model_of_the_command_is_loaded_once_for_previews_and_results(tmp_path, monkeypatch):
    loaded, load = [], transfer.load_detail_model
    monkeypatch.setattr(transfer, "load_detail_model", lambda *each: loaded.append(each) or load(*each))
    started = Request(detail=str(write_onnx(tmp_path / "blocks.onnx")))
    with api_client(tmp_path / "queue", started) as client:
        (item,) = dropped(client, {"a.mpo": PHOTO})
        chosen = {"detail": client.get("/api/queue/choices").json()["givenDetail"], "detail_strength": 0.5}

        def tile(settings):
            return client.post(f"/api/queue/items/{item['id']}/after", json={"settings": settings})

        assert len({tile(each).content for each in (chosen, chosen | {"detail_strength": 1}, {})}) == 3
        assert tile({"detail": started.detail}).is_client_error, "the page may name no path"
        assert "50% detail from blocks" in finished(client, item, **chosen)["results"][0]["label"]
    assert len(loaded) == 1


def test_every_route_needs_the_secret(client):
    secret = client.app.state.access.secret
    client.cookies.clear()
    paths = ["/", "/page.js", "/api/queue", "/api/queue/all.zip", "/api/queue/remove", "/api/queue/files"]
    for path, method in product(paths, ("GET", "POST", "PUT", "DELETE")):
        for given in ({}, {"params": {"token": secret[:-1]}}, {"headers": {"Cookie": "ssrt-8123=x"}}):
            assert client.request(method, path, **given).status_code == 403
    assert "httponly" in client.get("/", params={"token": secret}).headers["set-cookie"].lower()
    assert client.get("/api/queue").status_code == 200


def test_the_secret_outlasts_the_server_and_a_ticket_works_once(tmp_path):
    access = Access(tmp_path / "queue")
    assert Access(tmp_path / "queue").secret == access.secret != Access(tmp_path / "other").secret
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as own,
    ):
        ticket = access.ticket
        assert sys.platform != "linux" or not access.admits(ticket, ("127.0.0.1", 0))
        assert [access.admits(ticket, own.getsockname()) for _ in range(2)] == [True, False]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_an_earlier_releases_queues_become_private(tmp_path):
    for name in ("queue", "queue-2"):
        (tmp_path / name / "items").mkdir(parents=True)
        (tmp_path / name).chmod(0o755)
    with claim_queue(tmp_path)[1]:
        assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("queue", "queue-2")] == [0o700] * 2


def test_the_example_is_comfortable(client, tmp_path):
    client.post("/api/queue/example")
    (item,) = settled_items(client)
    assert (
        describe_pair(*ssrt.read(*(tmp_path / "queue" / file for file in item["files"])))["comfort"] == "fine"
    )


def test_a_video_opens_on_a_frame_that_shows_something(client, tmp_path):
    write_video(
        tmp_path / "in.mkv",
        [frame * (n > 5) for n, frame in enumerate(numbered_frames(10))],
        tag="left_right",
    )
    (item,) = dropped(client, {"in.mkv": (tmp_path / "in.mkv").read_bytes()})
    assert item["facts"]["video"]["typical"] >= 0.6


def test_the_time_left_ignores_frames_that_were_resumed(client, monkeypatch, tmp_path):
    clock, has_reported, may_end = [0], threading.Event(), threading.Event()

    def run(plan, models, on_event):
        for fraction in (0, 0.5, 0.55):
            on_event(Progressed(plan.jobs[0], fraction))
        clock[0] = 10
        has_reported.set()
        may_end.wait()
        return Outcome()

    monkeypatch.setattr("ssrt.web.queue.run", run)
    monkeypatch.setattr("ssrt.web.queue.time", SimpleNamespace(monotonic=lambda: clock[0]))
    write_video(path := tmp_path / "in.mkv", numbered_frames(2), tag="left_right")
    (item,) = dropped(client, {"in.mkv": path.read_bytes()})
    client.post("/api/queue/start", json={"items": [item["id"]], "settings": {"model": "bicubic"}})
    has_reported.wait()
    work = client.get("/api/queue").json()["work"]
    may_end.set()
    assert work["secondsLeft"] == pytest.approx(90)


def test_parting_gives_each_file_its_own_results(client):
    first, second = dropped(
        client,
        {name: encoded(view) for name, view in zip(("a_SBS_L.jpg", "a_SBS_R.jpg"), eyes(), strict=True)},
    )
    for item in (first, second):
        finished(client, item)
    joined = client.post("/api/queue/join", json={"items": [first["id"], second["id"]]}).json()
    assert client.post(f"/api/queue/items/{joined}/part").is_success
    assert [[each["files"] for each in item["results"]] for item in settled_items(client)] == [
        [["a_SBS_L_x4.jpg"]],
        [["a_SBS_R_x4.jpg"]],
    ]


def test_the_app_stops_once_its_page_is_closed_and_a_second_start_finds_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.3)
    found = []

    def on_ready(ready):
        found.extend([address_if_running(tmp_path), ready.address.partition("?")[0]])

    server.serve(0, Options(Request()), tmp_path, on_ready, stops_when_idle=True)
    assert found[0] == found[1]
    assert address_if_running(tmp_path) is None


@pytest.mark.parametrize("stored", ["ab", "ba"])
def test_views_of_one_name_are_listed_by_their_folders(stored):
    left, right = (f"files/{each}/1.png" for each in stored)
    assert eye_names(QueueItem(files=[right, left], folders=["right", "left"])) == [left, right]
