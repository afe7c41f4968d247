"""The page, in Chromium."""

import base64
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import noise, program
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from specimens import BLUE, RED, assert_eyes, encoded, eyes, mpo

import ssrt

QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking"
QUIET += " disable-component-update disable-sync"


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    def wait(self, condition):
        return WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())

    def settle(self):
        self.wait(lambda: not self["work"].is_displayed())

    def press(self, name):
        self[name].click()
        self.settle()

    def give(self, *paths):
        self["files"].send_keys("\n".join(map(str, paths)))
        self.settle()

    def keys(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, name, value):
        self.browser.find_element("css selector", f"#{name} input[value='{value}'] + span").click()

    def picture(self):
        address = self.browser.execute_script("return arguments[0].toDataURL()", self["canvas"])
        return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB"))


def open_browser(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*QUIET.split(), "window-size=1360,900", *["no-sandbox"] * as_root]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    temporary, downloads = map(tmp_path_factory.mktemp, ("temporary", "downloads"))
    command, environment = (
        [sys.executable, "-m", "ssrt", "ui", "--no-browser"],
        os.environ | {"TMPDIR": str(temporary)},
    )
    with (
        open_browser(downloads) as browser,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server,
    ):
        yield SimpleNamespace(
            browser=browser,
            address=server.stdout.readline().strip(),
            downloads=downloads,
            temporary=temporary,
        )
        server.terminate()
    assert not list(temporary.glob("ssrt*"))


@pytest.fixture
def page(site):
    site.browser.get(site.address)
    opened = Page(site.browser)
    opened.wait(lambda: opened["model"].text)
    yield opened
    fetched = site.browser.execute_script(
        "return performance.getEntriesByType('resource').map(each => each.name)"
    )
    assert all(name.startswith(site.address) for name in fetched)
    assert site.browser.get_log("browser") == []


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "Été &amp; 1.mpo"
    path.write_bytes(mpo([encoded(view) for view in eyes(64, 96)]))
    return path


def test_the_example_by_keyboard_alone(page):
    def tab_to(name):
        for _ in range(25):
            if page.browser.switch_to.active_element == page[name]:
                return
            page.keys(Keys.TAB)
        pytest.fail(f"the keyboard never reaches {name}")

    for name in ("example", "preview"):
        tab_to(name)
        page.keys(Keys.ENTER)
        page.settle()
    tab_to("canvas")
    pictures = [page.picture()]
    for key in ("+", Keys.ARROW_RIGHT):
        page.keys(key)
        pictures.append(page.picture())
    assert len({each.tobytes() for each in pictures}) == 3
    tab_to("split")
    sharpness = []
    for key in (Keys.END, Keys.HOME):
        page.keys(key)
        sharpness.append((np.diff(page.picture()[60:, 30:-30].astype(float), axis=1) ** 2).mean())
    assert sharpness[1] > 1.1 * sharpness[0]


def test_a_photo_is_upscaled_and_downloaded(page, site, photo):
    page.give(photo)
    page.choose("scale", 2)
    Select(page["model"]).select_by_index(3)
    Select(page["to"]).select_by_value("jps")
    assert page["items"].text == f"{photo.name}\nMPO, 96×64 → 192×128"  # noqa: RUF001
    page.press("upscale")
    page["downloads"].find_element("tag name", "a").click()
    page.wait((path := site.downloads / f"{photo.stem}_x2.jps").exists)
    assert_eyes(ssrt.read(path), 128, 192)
    page.browser.get("about:blank")
    page.wait(lambda: not list(site.temporary.rglob("*.mpo")))


def test_each_way_of_viewing(page, photo):
    def colours():
        picture = page.picture()
        return picture[len(picture) // 2 + 40, [picture.shape[1] * part // 10 for part in (3, 8)]].astype(int)

    page.give(photo)
    for mode, expected in [
        ("parallel", [RED, BLUE]),
        ("cross", [BLUE, RED]),
        ("anaglyph", [(200, 40, 200)] * 2),
    ]:
        page.choose("mode", mode)
        assert np.abs(colours() - expected).max() < 8
    page.choose("mode", "wiggle")
    for colour in (RED, BLUE):
        page.wait(lambda colour=colour: np.abs(colours() - colour).max() < 8)
    page.choose("mode", "parallel")
    before = page.picture()
    ActionChains(page.browser).drag_and_drop_by_offset(page["canvas"], -70, 50).perform()
    corners = [
        [
            np.argwhere((view[:-50].max(axis=2) > 70) & (view[:-50].max(axis=2) < 130)).max(axis=0)
            for view in np.array_split(each, 2, axis=1)
        ]
        for each in (before, page.picture())
    ]
    assert np.abs(np.diff(corners, axis=0) - (50, -70)).max() <= 2


def test_a_dropped_name_is_text_and_an_unclear_layout_can_be_chosen(page):
    name, content = "<img src=x onerror=alert(1)>.png", encoded(np.hstack(eyes()), "PNG")
    page.browser.execute_script(
        """const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(arguments[1])], arguments[0]));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));""",
        name,
        list(content),
    )
    page.settle()
    assert "onerror=alert(1)_.png: it does not say how it holds two views" in page["problems"].text
    Select(page["layout"]).select_by_value("sbs")
    page.settle()
    assert (page["problems"].text, "side by side" in page["items"].text) == ("", True)


def test_several_files_and_cancelling(page, photo, tmp_path):
    Image.fromarray(noise(1200, 3000)).save(large := Path(tmp_path, "ü large_SBS.png"), compress_level=1)
    page.give(photo, large)
    assert page["upscale"].text == "Upscale all 2"
    page["upscale"].click()
    page.wait(lambda: "large" in page["status"].text and float(page["progress"].get_attribute("value")) > 0)
    page.press("cancel")
    assert (page["status"].text, page["downloads"].text) == ("Cancelled.", f"Download {photo.stem}_x4.mpo")
