import pytest
from browser import Page, Server, open_chromium, open_firefox

SERVERS_OWN_FILES = {"address", "lock", "secret"}


@pytest.fixture(scope="module", params=[open_chromium, open_firefox], ids=["chromium", "firefox"])
def site(tmp_path_factory, request):
    server, downloads = Server(tmp_path_factory.mktemp("home")), tmp_path_factory.mktemp("downloads")
    try:
        with request.param(downloads) as browser:
            yield Page(browser, server, downloads)
    finally:
        server.stop()


@pytest.fixture
def page(site):
    site.resize(1280, 720)
    site.open()
    site.script("localStorage.clear()")
    site.open()
    site.set(model="bicubic", sizing="2")
    has_log = site.browser.name != "firefox"
    if has_log:
        site.browser.get_log("browser")
    yield site
    fetched = site.script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(name.startswith(site.server.origin) for name in fetched)
    assert (
        not has_log or [line for line in site.browser.get_log("browser") if line["source"] != "network"] == []
    )
    assert not site["problem"].is_displayed(), site["problem"].text
    site.script("arguments[0].click()", site["remove-all"]) or site.browser.switch_to.alert.accept()
    site.wait(lambda: not site.rows())
    site.wait(
        lambda: {path.name for path in site.server.folder.rglob("*") if path.is_file()} <= SERVERS_OWN_FILES,
        30,
    )


@pytest.fixture
def put(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write
