"""The page's server, without a browser."""

import socket
import tempfile
import time
from functools import partial
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient
from specimens import encoded, eyes, mpo, numbered_frames, write_video

from ssrt.jobs.request import Request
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


def dropped(client, files):
    drop = f"/api/drops/{client.post('/api/drops').json()}"
    for name, content in files.items():
        assert client.put(f"{drop}/files", params={"name": name}, content=content).status_code == 200
    return drop, client.post(f"{drop}/reading").json()


def finished(client, drop, **details):
    order = f"{drop}/orders/{client.post(f'{drop}/orders', json={'item': 0, 'model': 3} | details).json()}"
    while (answer := client.get(order).json())["state"] in ("waiting", "running"):
        time.sleep(0.01)
    return order, answer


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
        client.request(*each, headers=headers).status_code for each in (("GET", "/"), ("POST", "/api/drops"))
    ] == [403, 403]
    page = client.get("/", headers={"Host": "localhost:8123", "Origin": "http://localhost:8123"})
    assert page.status_code == 200
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_uploads_are_limited(client, monkeypatch):
    drop, _ = dropped(client, {})
    monkeypatch.setattr(guard, "UPLOAD_BYTES", 10)
    put = partial(client.put, f"{drop}/files?name=a.png")
    assert [put(content=each).status_code for each in (bytes(10), bytes(11), iter([b"a"]))] == [200, 413, 411]


@pytest.mark.parametrize(
    "name", ["../../up.mpo", 'a"; b\r\nX: é.mpo', "..", "é" * 300 + ".mpo"], ids=range(4)
)
def test_any_name_stays_inside_and_comes_back_as_text(client, tmp_path, name):
    drop, _ = dropped(client, {name: PHOTO})
    assert [path.parent.name for path in tmp_path.rglob("*") if path.is_file()] == ["in"]
    order, answer = finished(client, drop, kind="whole")
    download = client.get(f"{order}/files/0")
    assert quote(answer["files"][0]) in download.headers["Content-Disposition"]
    assert download.content.startswith(b"\xff\xd8")


def test_the_left_of_two_files_is_known_by_its_name(client):
    files = {name: encoded(view) for name, view in zip(("image_3.jpg", "image_2.jpg"), eyes(), strict=True)}
    assert dropped(client, files)[1]["items"][0]["name"] == "image_2.jpg + image_3.jpg"


def test_problems_are_told_without_folders_or_options(client):
    drop, found = dropped(client, {"a.mpo": PHOTO, "flat.jpg": encoded(eyes()[0]), "cut.mpo": PHOTO[:30]})
    assert [problem.split(":")[0] for problem in found["problems"]] == ["cut.mpo", "flat.jpg"]
    assert "--" not in "".join(found["problems"])
    assert client.post(f"{drop}/orders", json={"item": 1, "kind": "whole"}).status_code == 404
    client.delete(drop)
    assert client.post(f"{drop}/reading").status_code == 404


def test_a_video_is_previewed_and_upscaled(client, tmp_path):
    write_video(tmp_path / "in.mkv", numbered_frames(6), tag="left_right")
    drop, _ = dropped(client, {"in.mkv": (tmp_path / "in.mkv").read_bytes()})
    assert finished(client, drop, kind="preview")[1]["places"] == [[0, 0, 32, 32]] * 2
    assert finished(client, drop, kind="whole", scale=2)[1]["files"] == ["in_x2.mkv"]
    assert (
        finished(client, drop, kind="whole", to="mpo")[1]["words"]
        == "in.mkv: an MPO is for photos, not videos. Choose another kind of file."
    )


def test_a_port_in_use_is_named(refused):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused(
            ["ui", "--no-browser", "--port", taken.getsockname()[1]], str(taken.getsockname()[1]), "--port"
        )
