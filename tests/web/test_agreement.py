"""Whatever a user does on the page, the row, the label, the preview and the file agree."""

import io
import json
import random
import zipfile

import numpy as np
import pytest
from browser import api_client, settled_items
from PIL import Image
from specimens import encoded, exif, mpo, scene

import ssrt

SETTINGS = {
    "screen": [None, None, "quest", "tv", "vision-pro"],
    "to": [None, None, "mpo", "sbs", "cross", "half-sbs", "pair"],
    "scale": [None, 1, 1.5],
    "align": [None, True, False],
    "converge": [None, None, "middle", "near"],
    "match_colour": [None, True, False],
}


def files():
    left, right = scene(300)
    left, right = left[3:, :260], (0.8 * right[:-3, 40:]).astype(np.uint8)
    return {
        "a.mpo": mpo([encoded(left), encoded(right)]),
        "upright.mpo": mpo([encoded(view, exif=exif(6)) for view in (left, right)]),
        "crossed.jpg": encoded(np.hstack([right, left])),
    }


def picture(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content)).convert("RGB")


def drawn(image, matrix, size=(40, 30)):
    """A picture as the viewer draws it through a matrix between squares of -1 to 1."""
    image = image.resize((16 * size[0], 16 * size[1]), Image.Resampling.BICUBIC)
    to_pixels = np.array(
        [[image.width / 2, 0, image.width / 2], [0, image.height / 2, image.height / 2], [0, 0, 1]]
    )
    whole = to_pixels @ matrix @ np.linalg.inv(to_pixels)
    moved = image.transform(
        image.size, Image.Transform.PERSPECTIVE, (whole / whole[2, 2]).ravel()[:8], Image.Resampling.BILINEAR
    )
    return np.array(moved.reduce(16), float)[1:-1, 1:-1]


@pytest.mark.parametrize("seed", range(9))
def test_random_actions(tmp_path, seed):
    draw = random.Random(seed)
    name, content = list(files().items())[seed % 3]
    chosen = {"model": "bicubic"}
    with api_client(tmp_path / "queue") as client:
        item_id = client.put("/api/queue/files", params={"name": name}, content=content).json()["id"]
        path = f"/api/queue/items/{item_id}"
        for _ in range(4):
            settled_items(client)
            for action in draw.choices(["order", "depth", "layout", *SETTINGS], k=3):
                if action in SETTINGS:
                    chosen[action] = draw.choice(SETTINGS[action])
                elif action != "layout" or name.endswith("jpg"):
                    body = {
                        "order": {"left": draw.randrange(2)},
                        "depth": {"converge": draw.choice([None, 2, 12])},
                        "layout": {"layout": draw.choice(["auto", "sbs", "half-sbs"])},
                    }
                    assert client.post(f"{path}/{action}", json=body[action]).is_success
                    settled_items(client)
            settings = {key: value for key, value in chosen.items() if value is not None}
            selection, query = {"items": [item_id], "settings": settings}, {"at": 0, "settings": settings}
            row = client.post("/api/queue/outlook", json=selection).json()[item_id]
            plan = client.post(f"{path}/plan", json=query).json()
            tile = picture(
                client.post(f"{path}/tile", json=query | {"middle": [0, 0], "width": 512, "height": 512})
            )
            client.post("/api/queue/start", json=selection)
            (item,) = settled_items(client)
            if "problem" in row:
                assert row["problem"] == plan["problem"] == item["message"]
                continue
            (result,) = (each for each in item["results"] if each["id"] == row["id"])
            assert row["label"] == plan["label"] == result["label"]
            with zipfile.ZipFile(
                io.BytesIO(
                    client.get("/api/queue/all.zip", params={"settings": json.dumps(settings)}).content
                )
            ) as archive:
                assert archive.namelist() == result["files"]
                views = ssrt.read(*(archive.extract(each, tmp_path / "saved") for each in result["files"]))
            assert row["isExact"]
            assert list(views.left.shape[1::-1]) == row["size"] == result["size"]
            for eye, view in enumerate(views):
                half = tile.crop((eye * tile.width // 2, 0, (eye + 1) * tile.width // 2, tile.height))
                without_bars = np.linalg.inv(plan["withBars"][eye]) @ plan["toViews"][eye]
                difference = drawn(half, plan["toViews"][eye]) - drawn(Image.fromarray(view), without_bars)
                assert np.abs(difference).mean() < 3, settings
