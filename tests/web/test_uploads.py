import tempfile

from seesay.web import site, uploads
from seesay.web.limits import LIMITS, Limits
from tests.web.conftest import ready_server


def test_an_upload_works_as_any_photo_does_but_joins_no_listing(served, client):
    photo = client.post("/api/uploads?name=mine.jpg", content=(served.folder / "wide.jpg").read_bytes()).json()
    assert (photo["path"], photo["size"]) == ("mine.jpg", [900, 150])
    caption = client.get(f"/api/photos/{photo['id']}/caption").json()
    assert caption["path"] == "mine.jpg" and caption["caption"]
    hits = client.get("/api/search", params={"like": photo["id"], "k": 100}).json()["results"]
    assert hits[0]["id"] == served.photos["wide.jpg"]["id"]
    assert photo["id"] not in [hit["id"] for hit in hits]


def test_a_body_that_is_no_photo_is_refused_by_its_own_name(client):
    for body, words in ((b"", "the file is empty"), (b"some text", "not a photo")):
        answer = client.post("/api/uploads?name=../notes.txt", content=body)
        assert answer.status_code == 422
        assert answer.json()["error"].startswith(f"../notes.txt: {words}")


def test_too_large_a_body_is_refused_with_or_without_a_length(client, monkeypatch):
    assert client.get("/api/status").json()["limits"]["upload_bytes"] == LIMITS.upload_bytes
    monkeypatch.setattr(uploads, "LIMITS", Limits(upload_bytes=10**6))
    for body in (bytes(10**6 + 1), (bytes(10**5) for _ in range(11))):
        answer = client.post("/api/uploads", content=body)
        assert (answer.status_code, answer.json()) == (413, {"error": "the upload is larger than the limit of 1 MB"})


def test_only_the_last_uploads_are_kept_and_none_after_exit(app, photos, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(site, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(uploads, "MOST_KEPT", 2)
    with ready_server(app, None) as client:
        body = (photos / "red-blue.jpg").read_bytes()
        sent = [client.post("/api/uploads", content=body).json() for _ in range(3)]
        client.post("/api/uploads", content=b"no photo")
        assert [client.get(photo["thumbnail"]).status_code for photo in sent] == [404, 200, 200]
        assert len(list(scratch.glob("seesay-uploads-*/*"))) == 2
    assert not list(scratch.glob("seesay-uploads-*"))
    assert not (tmp_path / "cache" / "pictures").exists()
