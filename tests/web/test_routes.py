import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from seesay.data.photos import read_photo
from seesay.web import routes
from seesay.web.pictures import PictureCache
from tests import toys
from tests.test_raw import write_dng
from tests.web.conftest import photos_by_name, ready_server
from tests.web.library import COUNT, NOT_UTF8, OLD

SENTENCE = "a red block and a blue block"


def pixels(answer):
    assert answer.headers["content-type"] == "image/jpeg"
    return np.asarray(Image.open(io.BytesIO(answer.content)), float)


def test_answers_have_the_command_lines_shapes(served, client, cli, tmp_path):
    photo, index = served.photos["wide.jpg"], ("--index", served.app.index_folder, "--json")
    (tmp_path / "sentences").write_text("a red block\na green block")
    for route, parameters, command in (
        ("align", {"sentence": SENTENCE}, [SENTENCE]),
        ("caption", {"regions": True, "box": "5,5,90,90"}, ["--regions", "--box", "5,5,90,90"]),
        ("caption", {"beam": 4, "n_best": 3}, ["--beam", "4", "--n-best", "3"]),
        ("caption", {"sample": True, "n_best": 5, "seed": 1}, ["--sample", "--n-best", "5", "--seed", "1"]),
        ("match", {"sentence": ["a red block", "a green block"]}, ["--sentences", tmp_path / "sentences"]),
    ):
        answer = client.get(f"/api/photos/{photo['id']}/{route}", params=parameters).json()
        assert [answer] == cli(route, photo["path"], *command, *index).lines
    (printed,) = cli("search", SENTENCE, served.folder, *index).lines
    found = client.get("/api/search", params={"q": SENTENCE}).json()
    assert found["query"] == printed["query"]
    assert [{name: hit[name] for name in printed["results"][0]} for hit in found["results"]] == printed["results"]


@pytest.mark.parametrize("route", ["/api/photos?", "/api/search?q=red&"])
def test_pages_and_filters(client, route):
    def ids(query):
        answer = client.get(route + query).json()
        return [photo["id"] for photo in answer["results"]], answer["more"]

    (first, more), (rest, still_more) = ids("k=30"), ids("k=30&offset=30")
    assert (first + rest, more, still_more) == (ids("k=100")[0], True, False)
    assert len(set(first + rest)) == COUNT
    (old,) = client.get("/api/folders").json()
    assert (old["name"], old["photos"]) == ("old", OLD)
    assert set(ids(f"k=100&folder={old['id']}")[0]) == set(ids("k=100&after=2019-06&before=2019")[0])
    assert len(ids("k=100&after=2020")[0]) == COUNT - OLD


def test_nothing_outside_the_folder_is_served_or_listed(served, client):
    secret = served.app.photo_id(served.private / "secret.jpg")
    for route in ("", "/thumbnail", "/picture", "/caption", "/align?sentence=red", "/match?sentence=red"):
        assert client.get(f"/api/photos/{secret}{route}").status_code == 404
    assert client.get(f"/api/search?like={secret}").status_code == 404
    assert client.get("/api/photos", params={"folder": str(served.private)}).status_code == 400
    for route in ("status", "folders", "photos", "search?q=red&k=100", f"captions?id={secret}"):
        answer = client.get(f"/api/{route}")
        assert answer.is_success and "photos-private" not in answer.text
    assert client.get("/static/%2e%2e/access.py").status_code == 404


def test_status_counts_photos_and_names_skipped_files(client):
    status = client.get("/api/status").json()
    assert (status["state"], status["photos"], status["done"]) == ("ready", COUNT, status["total"])
    assert [failure["path"].split("/")[-1] for failure in status["report"]["failures"]] == ["broken.jpg"]


def test_a_name_that_is_not_utf8_survives(served, client):
    photo = served.photos[NOT_UTF8]
    assert client.get(photo["thumbnail"]).is_success
    good, bad = json.loads(client.get("/api/captions", params={"id": [photo["id"], "0" * 16]}).content.decode("ascii"))
    assert os.fsencode(good["path"]).endswith(b"caf\xe9.jpg") and good["caption"]
    assert "no photo" in bad["error"]


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("search", 400, "empty"),
        ("search?q=a&k=0", 400, "k:"),
        ("search?q=a&k=201", 400, "200"),
        ("search?q=a&offset=995", 400, "1000"),
        (f"search?q={'a' * 1001}", 400, "1000"),
        ("search?q=a" + "&plus=b" * 33, 400, "32"),
        ("search?q=a&score=best", 400, "blend"),
        ("search?q=a&after=soon", 400, "soon"),
        ("search?q=a&folder=nowhere", 404, "folder"),
        ("search?like=ID&box=1,2,3", 400, "four numbers"),
        ("photos?before=2019-13", 400, "2019-13"),
        (f"photos?offset={10**30}", 400, "offset"),
        ("photos/nothing/thumbnail", 404, "no photo"),
        ("photos/ID/caption?box=0,0,inf,5", 400, "box"),
        ("photos/ID/caption?box=5000,5000,6000,6000", 422, "outside"),
        ("photos/ID/caption?beam=101", 400, "100"),
        ("photos/ID/align", 400, "sentence"),
        ("photos/ID/align?sentence=a&beta=nan", 400, "beta"),
        ("photos/ID/match", 400, "no sentences"),
        ("captions", 400, "id"),
        ("uploads", 405, "not allowed"),
        ("nothing", 404, "not found"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_a_clear_error(served, client, route, status, words):
    answer = client.get("/api/" + route.replace("ID", served.photos["wide.jpg"]["id"]))
    assert answer.status_code == status
    assert words in answer.json()["error"]


def test_the_api_is_described(client):
    description = client.get("/openapi.json").json()
    assert {"/api/search", "/api/uploads", "/api/photos/{photo_id}/align"} <= set(description["paths"])
    assert {"path", "score", "weak", "snippets"} <= set(description["components"]["schemas"]["PhotoHit"]["properties"])


def test_pictures_are_upright_whatever_the_format(served, client):
    expected = np.asarray(Image.open(served.folder / "scan.tiff"), float)
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.open(served.folder / "scan.tiff")).save(heic)
    uploaded = client.post("/api/uploads", content=heic.getvalue()).json()
    for photo in (served.photos["sideways.jpg"], served.photos["scan.tiff"], uploaded):
        assert photo["size"] == [300, 200]
        for kind in ("thumbnail", "picture"):
            assert np.abs(pixels(client.get(photo[kind])) - expected).mean() < 4


def test_a_raw_photo_has_a_large_view(client, tmp_path):
    write_dng(tmp_path / "raw.dng", orientation=6)
    photo = client.post("/api/uploads?name=raw.dng", content=(tmp_path / "raw.dng").read_bytes()).json()
    expected = read_photo(tmp_path / "raw.dng").image
    assert np.abs(pixels(client.get(photo["picture"])) - np.asarray(expected)).mean() < 4


def test_an_edited_or_deleted_photo_is_never_shown_stale(app, photos):
    with ready_server(app, photos) as client:
        photo, file = photos_by_name(client)["red-blue.jpg"], photos / "red-blue.jpg"
        unchanged = {"If-None-Match": client.get(photo["thumbnail"]).headers["etag"]}
        assert client.get(photo["thumbnail"], headers=unchanged).status_code == 304
        toys.draw_scene(file, "green", "green", size=(800, 1600))
        assert pixels(client.get(photo["thumbnail"], headers=unchanged)).shape == (800, 400, 3)
        assert photos_by_name(client)["red-blue.jpg"]["size"] == [800, 1600]
        file.unlink()
        assert "no such file" in client.get(photo["thumbnail"]).json()["error"]
        assert "no such file" in client.get("/api/captions", params={"id": photo["id"]}).json()[0]["error"]
        assert len(client.get("/api/search?q=red").json()["results"]) == 3


def test_the_cache_is_private_and_drops_what_was_used_longest_ago(tmp_path):
    cache = PictureCache(folder := tmp_path / "pictures", most_bytes=500)
    for number in range(20):
        cache.put(str(number), bytes(100))
        os.utime(folder / str(number), (number, number))
        assert cache.get("0") == bytes(100)
        assert sum(file.stat().st_size for file in folder.iterdir()) <= 500
    assert cache.get("19") and not cache.get("1")
    assert folder.stat().st_mode & 0o077 == 0


def test_slow_pictures_do_not_hold_up_a_search(served, client, monkeypatch):
    started, release = threading.Semaphore(0), threading.Event()

    def stuck(*_):
        started.release()
        release.wait()
        return b"jpeg"

    monkeypatch.setattr(routes, "render", stuck)
    upload = client.post("/api/uploads", content=(served.folder / "wide.jpg").read_bytes()).json()
    with ThreadPoolExecutor(8) as clients:
        try:
            answers = [clients.submit(client.get, upload["picture"]) for _ in range(8)]
            assert started.acquire(timeout=60) and started.acquire(timeout=60)
            assert client.get("/api/search?q=red").is_success
            assert not started.acquire(blocking=False)
        finally:
            release.set()
    assert all(answer.result().is_success for answer in answers)
