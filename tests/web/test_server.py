import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from seesay import SeesayError
from seesay.web import server
from seesay.web.access import Access
from seesay.web.server import serving
from tests import toys
from tests.web.conftest import photos_by_name, ready_server, wait_until

LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:80"},
        {"Host": "127.0.0.1:80@other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site"},
        LINK,
    ],
)
def test_other_sites_are_refused(served, client, headers):
    for method, route in (("GET", served.photos["wide.jpg"]["thumbnail"]), ("POST", "/api/uploads")):
        answer = client.request(method, route, headers=headers)
        assert answer.status_code == 403 and answer.json()["error"]


def test_local_names_and_links_to_the_page_are_let_in(client):
    for headers in (LINK, {"Host": "[::1]:9"}, {"Host": "localhost:9", "Origin": "http://localhost:9"}):
        assert client.get("/", headers=headers).is_success
    assert client.get("/", headers=LINK | {"Sec-Fetch-Dest": "iframe"}).status_code == 403


def test_every_answer_forbids_embedding(served, client):
    for route in ("/", "/nothing", served.photos["wide.jpg"]["thumbnail"]):
        headers = client.get(route).headers
        assert headers["cross-origin-resource-policy"] == "same-origin"
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "private" in headers["cache-control"]


def test_only_loopback_goes_without_a_token():
    assert not any(Access(host).token for host in ("127.0.0.1", "::1", "localhost"))
    assert all(Access(host, "").token for host in ("", "0.0.0.0", "::", "192.0.2.1", "photos.example"))
    assert Access("::1", "a b").url(1) == "http://[::1]:1/?token=a+b"


def test_a_token_is_made_and_exchanged_for_a_cookie(app, monkeypatch):
    monkeypatch.setattr(server, "_listen", lambda *_: socket.create_server(("127.0.0.1", 0)))
    with serving(app, None, host="photos.example") as printed:
        url = httpx.URL(printed)
        token = url.params["token"]
        with httpx.Client(base_url=f"http://127.0.0.1:{url.port}", trust_env=False) as client:
            for route in ("/", "/?token=é", "/api/photos", f"/api/photos?token={token}", "/openapi.json"):
                assert client.get(route).status_code == 401
            assert client.get("/api/photos", headers={"Authorization": f"Bearer {token}"}).is_success
            exchange = client.get("/", params={"token": token, "q": "red"})
            assert exchange.headers["location"] == "/?q=red" and "HttpOnly" in exchange.headers["set-cookie"]
            assert client.get("/api/photos").is_success
            assert client.get("/api/photos", headers={"Origin": "http://other.example"}).status_code == 403


def test_a_taken_port_is_an_error_only_if_it_was_named(app, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SeesayError, match=f"port {port} is in use"):
            server.serve(app, None, port=port)
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with serving(app, None) as url:
            assert httpx.URL(url).port != port


def test_a_missing_folder_is_an_error(app, tmp_path):
    with pytest.raises(SeesayError, match="no such folder"):
        server.serve(app, tmp_path / "nothing", port=0)


def test_it_answers_many_clients_while_it_indexes(app, photos, monkeypatch):
    for number in range(40):
        toys.draw_scene(photos / f"{number}.jpg", "red", "green", seed=number)
    go_on, index = threading.Event(), app.index

    def held_index(folder, progress, stop):
        return index(folder, lambda done, total: (progress(done, total), done and go_on.wait()), stop)

    monkeypatch.setattr(app, "index", held_index)
    with serving(app, photos, port=0) as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
        try:
            wait_until(lambda: client.get("/api/status").json()["done"])
            status = client.get("/api/status").json()
        finally:
            go_on.set()
        assert (status["state"], status["total"]) == ("indexing", 43) and 0 < status["photos"] < 43
        with ThreadPoolExecutor(16) as clients:
            answers = list(clients.map(client.get, ["/api/search?q=red", "/api/photos", "/api/folders"] * 16))
        assert {answer.status_code for answer in answers} == {200}


def test_a_failure_to_index_is_reported(app, photos, monkeypatch):
    def fail(*_):
        raise SeesayError("the disk is full")

    monkeypatch.setattr(app, "index", fail)
    with ready_server(app, photos) as client:
        assert client.get("/api/status").json()["problem"] == "the disk is full"


def rescanned(client):
    assert client.post("/api/rescan").is_success
    wait_until(lambda: client.get("/api/status").json()["state"] in ("ready", "failed"))
    return client.get("/api/status").json()


def test_a_rescan_follows_the_folder_and_names_each_skipped_file_once(app, photos, caplog):
    (photos / "empty.jpg").touch()
    with ready_server(app, photos) as client:
        away = photos.rename(photos.with_name("away"))
        status = rescanned(client)
        assert (status["state"], status["photos"]) == ("failed", 3)
        away.rename(photos)
        (photos / "red-blue.jpg").unlink()
        toys.draw_scene(photos / "new.jpg", "red", "green")
        assert rescanned(client)["problem"] is None
        assert photos_by_name(client).keys() == {"new.jpg", "green-yellow.jpg", "blue-green.png"}
    assert caplog.text.count("empty.jpg: the file is empty") == 1


def test_a_folder_that_another_encoder_indexed_is_indexed_again(app, photos):
    app.index(photos)
    app.close()
    with closing(sqlite3.connect(app.index_folder / "index.sqlite")) as database:
        database.executescript(
            "UPDATE detectors SET fingerprint = 'x', encoder = 'y'; UPDATE regions SET detector = 'x'"
        )
    with ready_server(app, photos) as client:
        assert client.get("/api/status").json()["problem"] is None
        assert len(client.get("/api/search?q=red").json()["results"]) == 3


@pytest.mark.parametrize(("stop", "folder"), [(signal.SIGINT, []), (signal.SIGTERM, ["."])])
def test_the_command_starts_with_no_photos_and_ends_cleanly_even_during_a_request(toy_model, tmp_path, stop, folder):
    command = [sys.executable, "-m", "seesay", "serve", "--port", "0", "--model", toy_model, "--device", "cpu"]
    command += [tmp_path / name for name in folder]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        try:
            url = httpx.URL(process.stdout.readline().strip())
            with socket.create_connection((url.host, url.port)) as unfinished:
                unfinished.sendall(b"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf")
                assert httpx.get(url.join("/api/search?q=red"), timeout=60, trust_env=False).json()["results"] == []
                assert list(tmp_path.glob("seesay-uploads-*"))
                process.send_signal(stop)
                _, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in errors
    assert not list(tmp_path.glob("seesay-uploads-*"))
