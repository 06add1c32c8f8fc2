import sys
from importlib import import_module
from pathlib import Path

import pytest
from PIL import Image

import seesay
from seesay.data import remote
from seesay.locations import as_path
from tests.scale.stores import numbered, scene, shard
from tests.test_index import counts
from tests.web.conftest import photos_by_name, ready_server


def test_a_bucket_answers_as_a_folder_does_and_each_object_is_downloaded_once(app, photos, s3, bucket):
    for file in photos.rglob("*.*"):
        bucket.put(f"album/{file.relative_to(photos).as_posix()}", file.read_bytes())
    for passed_over in ("album/.hidden/a.jpg", "album/notes.txt", "album 2/b.jpg"):
        bucket.put(passed_over, scene(1))
    bad = bucket.put("album/bad.jpg", b"not a photo")
    report = app.index(album := f"{bucket.url}/album")
    assert (counts(report), report.failures[0].path) == ((3, 0, 0, 0, 1), bad)
    assert len(s3.downloads()) == len({each.url for each in s3.downloads()}) == 4
    s3.requests.clear()
    far = app.search("a red block", f"{album}/").results
    assert [each.url for each in s3.requests] == [bad]
    near = app.search("a red block", photos).results
    assert [(hit.path.replace(album, str(photos)), hit.score) for hit in far] == [(hit.path, hit.score) for hit in near]
    assert [(folder.path, folder.photos) for folder in app.info().folders] == [(str(photos), 3), (album, 3)]
    assert (app.forget(album), app.info().photos) == (3, 3)


def test_changes_in_a_bucket_are_followed_without_encoding_a_photo_twice(app, bucket, monkeypatch):
    for name, number in (("a.bmp", 1), ("b.bmp", 2), ("odd//name #1?.bmp", 3), ("d.bmp", 4)):
        bucket.put(name, scene(number, "BMP"))
    assert app.index(bucket.url).added == 4
    bucket.put("a.bmp", scene(5, "BMP"))  # Of the same size, and likely within the same second.
    assert counts(app.index(bucket.url)) == (1, 3, 0, 0, 0)
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    bucket.put("moved.bmp", scene(2, "BMP"))
    bucket.delete("b.bmp")
    bucket.delete("d.bmp")
    assert counts(app.index(bucket.url)) == (0, 2, 1, 1, 0)
    assert app.align(odd := f"{bucket.url}/odd//name #1?.bmp", "a block").path == odd


def test_a_store_that_is_away_or_refuses_takes_nothing_out_of_the_index(app, s3, bucket, tmp_path):
    urls = [bucket.put(f"{number}.jpg", scene(number)) for number in range(2)]
    app.index(bucket.url)
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/0.jpg").write_bytes(scene(0))
    s3.stop()
    try:
        with pytest.raises(seesay.SeesayError, match=f"cannot read from {bucket.url}: Could not connect"):
            app.index(bucket.url)
        assert counts(app.index(tmp_path / "copy")) == (1, 0, 0, 0, 0)
        assert len(app.search("red", bucket.url, update=False).results) == 2
    finally:
        s3.start()
    s3.forbidden.add(bucket.put("0.jpg", scene(7)))
    assert "permission denied" in app.index(bucket.url).failures[0].error
    for number in range(2):
        bucket.delete(f"{number}.jpg")
    with pytest.raises(seesay.SeesayError, match="no such folder"):
        app.index(bucket.url)
    assert sorted(app.photos(bucket.url)) == urls


def test_a_remote_shard_is_downloaded_once_and_then_read_by_offset(app, s3, bucket):
    url = bucket.put("set/000.tar", shard(numbered(range(5))))
    bucket.put("set/001.tar", shard(numbered(range(5, 8))))
    assert counts(app.index(f"{bucket.url}/set")) == (8, 0, 0, 0, 0)
    assert len(s3.downloads()) == 2
    s3.requests.clear()
    assert counts(app.index(f"{bucket.url}/set/{{000..001}}.tar")) == (0, 8, 0, 0, 0)
    assert not s3.downloads()
    assert app.caption(f"{url}/0003.jpg", box=[0, 0, 40, 40]).regions
    (request,) = s3.downloads()
    first, last = map(int, request.range.removeprefix("bytes=").split("-"))
    assert last + 1 - first == len(scene(3))


def test_shards_on_a_web_server_are_read_too(app, s3, bucket):
    for number in range(2):
        bucket.put(f"{number}.tar", shard(numbered([number])))
    site = bucket.url.replace("s3:/", f"http://127.0.0.1:{s3.port}")
    assert counts(app.index(f"{site}/{{0..2}}.tar")) == (2, 0, 0, 0, 1)
    assert counts(app.index(f"{site}/{{0..1}}.tar")) == (0, 2, 0, 0, 0)
    assert app.caption(f"{site}/1.tar/0001.jpg", box=[0, 0, 40, 40]).regions


def test_every_command_finds_its_way_back_to_a_photo(cli, bucket, tmp_path):
    urls = [bucket.put("a.jpg", scene(1)), bucket.put("b-000.tar", shard({"x/b.jpg": scene(2)})) + "/x/b.jpg"]
    drawn, report = tmp_path / "drawn", tmp_path / "report.html"
    found = cli("search", "red", bucket.url, "--draw", drawn, "--html", report, "--paths")
    assert (sorted(found.lines), found.errors) == (urls, [])
    assert len([Image.open(file).size for file in drawn.iterdir()]) == report.read_text().count("data:image/jpeg") == 2
    assert cli("search", "--like", urls[1], bucket.url, "--paths").lines == urls[::-1]
    assert cli("align", urls[1], "a block", "--json").lines[0]["path"] == urls[1]
    captions = cli("caption", bucket.url, f"{bucket.url}/none.jpg", "--json").lines
    assert [line["path"] for line in captions[:2]] == urls
    assert captions[2]["error"] == f"{bucket.url}/none.jpg: no such file"
    refused = cli("caption", bucket.url, "--txt")
    assert (refused.status, "writes nothing into a store or a shard" in refused.errors[0]) == (2, True)
    assert "writes nothing" in seesay.write_sidecars(seesay.Caption(urls[1], "a", [])).failures[0].error


def test_the_page_shows_indexed_objects_and_fetches_no_url_that_a_visitor_names(app, s3, bucket, photos):
    bucket.put("shown/trip/a.jpg", scene(1))
    bucket.put("shown/000.tar", shard({"b.jpg": scene(2)}))
    secret = bucket.put("secret.jpg", scene(3))
    with ready_server(app, as_path(f"{bucket.url}/shown")) as client:
        shown = photos_by_name(client)
        for photo in shown.values():
            assert photo["size"] == [96, 64]
            assert client.get(photo["thumbnail"]).content.startswith(b"\xff\xd8")
        captions = client.get("/api/captions", params={"id": [photo["id"] for photo in shown.values()]}).json()
        assert sorted(Path(each["path"]).name for each in captions if each["caption"]) == ["a.jpg", "b.jpg"]
        assert [folder["name"] for folder in client.get("/api/folders").json()] == ["000.tar", "trip"]
        for parameter in ("like", "folder"):
            assert client.get("/api/search", params={"q": "a", parameter: secret}).is_client_error
        upload = client.post("/api/uploads", params={"name": secret}, content=scene(4)).json()
        assert client.get(upload["thumbnail"]).is_success
    assert not [each for each in s3.requests if each.url == secret and each.method != "PUT"]
    app.index(photos)
    with ready_server(app, None) as client:
        folders = {folder["name"]: folder["photos"] for folder in client.get("/api/folders").json()}
    assert (folders[f"{bucket.url}/shown"], folders[str(photos)]) == (2, 3)


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:SECRET@bucket/photos",
        "s3://key:SE/CRET@bucket/photos",
        "https://SECRET@127.0.0.1/0.tar",
        "https://127.0.0.1/0.tar?signature=SECRET",
        "simplecache::s3://key:SECRET@bucket",
    ],
)
def test_a_url_with_a_secret_is_refused_and_not_repeated(cli, photos, s3, url):
    cli("index", photos)
    for command in (["index"], ["caption"], ["caption", "--txt"], ["forget"], ["search", "red"], ["search", "--like"]):
        result = cli(*command, url, "--json")
        assert result.status == 2
        assert "CRET" not in str(result)


def test_a_store_whose_package_is_missing_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr(remote, "_connect", remote._connect.__wrapped__)
    monkeypatch.setattr(import_module("fsspec.registry"), "registry", {})
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert cli("index", "s3://bucket").errors == ["seesay: reading s3://bucket needs another package: pip install s3fs"]
    assert "Protocol not known" in cli("index", "nonsense://bucket").errors[0]
