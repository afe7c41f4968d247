"""The page's server, without a browser."""

import json
import socket
import tempfile
import threading
import time
from functools import partial
from urllib.parse import quote

import pytest
from detail_models import write_onnx
from fastapi.testclient import TestClient
from specimens import encoded, eyes, mpo, numbered_frames, write_video

from ssrt.jobs.photo import upscale_photo
from ssrt.jobs.request import Request
from ssrt.notices import warn
from ssrt.web import guard
from ssrt.web.options import Options
from ssrt.web.server import make_app

PHOTO = mpo([encoded(view) for view in eyes()])


@pytest.fixture
def client(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    app = make_app(8123, Options(Request()), tmp_path / "queue")
    with TestClient(app, "http://127.0.0.1:8123") as opened:
        yield opened
    assert not list((tmp_path / "temporary").iterdir())


def settled_items(client):
    """The queue's items, once none is being read or upscaled."""
    while True:
        queue = client.get("/api/queue").json()
        if not queue["work"] and all(item["state"] != "reading" for item in queue["changed"]):
            return queue["changed"]
        time.sleep(0.01)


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
    page = client.get("/", headers={"Host": "localhost:8123", "Origin": "http://localhost:8123"})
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


def test_the_left_of_two_files_is_known_by_its_name(client):
    files = {name: encoded(view) for name, view in zip(("a_R.jpg", "a_L.jpg"), eyes(), strict=True)}
    client.post("/api/queue/pair", json={"items": [item["id"] for item in dropped(client, files)]})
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
    query = {"at": 0.5, "settings": {"model": "bicubic"}, "middle": [16, 16], "width": 64, "height": 64}
    tile = client.post(f"/api/queue/items/{item['id']}/tile", json=query)
    assert json.loads(tile.headers["X-Tile"])["places"] == [[0, 0, 32, 32]] * 2
    assert finished(client, item, scale=2)["results"][0]["files"] == ["in_x2.mkv"]
    message = finished(client, item, to="mpo")["message"]
    assert message == "an MPO is for photos, not videos. Choose another kind of file."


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


def test_the_detail_model_of_the_command_reaches_the_preview_and_the_result(tmp_path):
    started = Request(detail=str(write_onnx(tmp_path / "blocks.onnx")))
    with TestClient(make_app(8123, Options(started), tmp_path / "queue"), "http://127.0.0.1:8123") as client:
        (item,) = dropped(client, {"a.mpo": PHOTO})
        offered = client.get("/api/queue/choices").json()["detail"]
        chosen = {"detail": offered["digest"], "detail_strength": 0.5}

        def tile(settings):
            query = {"at": 0, "middle": [9, 9], "width": 16, "height": 16, "settings": settings}
            return client.post(f"/api/queue/items/{item['id']}/tile", json=query)

        assert "50% detail from blocks" in tile(chosen).headers["X-Tile"]
        assert tile(chosen).content != tile({}).content
        assert tile({"detail": started.detail}).is_client_error, "the page may name no path"
        assert "50% detail from blocks" in finished(client, item, **chosen)["results"][0]["label"]
