import shutil
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

import seesay
from seesay.web.server import serving
from tests.web.library import write_library


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def ready_server(app, folder):
    with serving(app, folder, port=0) as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        wait_until(lambda: client.get("/api/status").json()["state"] in ("ready", "failed"))
        yield client


def photos_by_name(client):
    return {photo["path"].split("/")[-1]: photo for photo in client.get("/api/photos").json()["results"]}


@pytest.fixture(scope="session")
def served(toy_model, tmp_path_factory):
    """One server for the tests that change nothing. Its index also holds a folder that it must not show."""
    scratch = tmp_path_factory.mktemp("served").resolve()
    folder, private = write_library(scratch)
    with seesay.Seesay(toy_model, scratch / "index", "cpu") as app:
        app.index(private)
        with ready_server(app, folder) as client:
            url = str(client.base_url)
            yield SimpleNamespace(
                app=app, client=client, url=url, folder=folder, private=private, photos=photos_by_name(client)
            )


@pytest.fixture
def client(served):
    return served.client


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, served):
    """Opens the page, and fails the test on any script error or breach of the content security policy."""
    problems, contexts = [], []

    def open_(address="/", **options):
        contexts.append(browser.new_context(base_url=served.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.goto(address)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert not problems
