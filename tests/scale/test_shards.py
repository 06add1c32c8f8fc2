import shutil
import tarfile
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

import seesay
from seesay.data.patterns import expand_braces, numbered_as_shards
from seesay.draw import save_picture
from tests.scale.stores import numbered, scene, shard
from tests.test_index import counts


@pytest.fixture
def shards(tmp_path):
    """Three shards of two photos."""
    (folder := tmp_path.resolve() / "set").mkdir()
    for number in range(3):
        (folder / f"part-{number:03}.tar").write_bytes(shard(numbered([2 * number, 2 * number + 1])))
    return folder


def names(app, folder=None):
    return sorted(Path(path).stem for path in app.photos(folder))


def test_a_member_is_read_as_the_same_photo_in_a_file_is_with_one_scan(app, tmp_path, monkeypatch):
    members = {"./deep/é.png": scene(1, "PNG"), "b" * 200 + ".jpg": scene(2), "._b.jpg": b"x", "../out.jpg": scene(3)}
    (tmp_path / "any.tar").write_bytes(shard(members | {"empty.jpg": b""}))
    (tmp_path / "loose.png").write_bytes(scene(1, "PNG"))
    monkeypatch.setattr(tarfile, "open", opened := mock.Mock(wraps=tarfile.open))
    monkeypatch.chdir(tmp_path)
    first, second, empty = app.caption_many("any.tar", regions=True)
    assert (first.path, second.path) == ("any.tar/deep/é.png", f"any.tar/{'b' * 200}.jpg")
    assert empty.error == "any.tar/empty.jpg: the file is empty"
    assert app.align(first.path, "a red block").score == app.align("loose.png", "a red block").score
    assert counts(app.index("any.tar")) == (2, 0, 0, 0, 1)
    assert opened.call_count == 1
    with pytest.raises(seesay.PhotoError, match="no such file"):
        app.caption("any.tar/none.jpg")


def test_a_drawing_in_a_shard_is_passed_over(app, tmp_path):
    save_picture(Image.new("RGB", (64, 64)), drawing := tmp_path / "drawn.png")
    (tmp_path / "any.tar").write_bytes(shard({"drawn.png": drawing.read_bytes(), "photo.jpg": scene(1)}))
    assert counts(app.index(tmp_path / "any.tar")) == (1, 0, 0, 0, 0)
    assert names(app) == ["photo"]


def test_changed_shards_are_followed_and_the_others_left_unread(app, shards, workshop, monkeypatch):
    seen = []
    assert counts(app.index(shards, lambda *progress: seen.append(progress))) == (6, 0, 0, 0, 0)
    (shards / "part-001.tar").write_bytes(shard(numbered([3, 9])))
    (shards / "part-000.tar").unlink()
    with mock.patch.object(tarfile, "open", wraps=tarfile.open) as opened:
        assert counts(app.index(shards)) == (1, 3, 0, 3, 0)
    assert (opened.call_count, seen[-1], names(app)) == (1, (6, 6), ["0003", "0004", "0005", "0009"])
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    shutil.rmtree(workshop / "cache/shards")
    assert counts(app.index(shards)) == (0, 4, 0, 0, 0)
    assert counts(app.index(shards.rename(shards.with_name("moved")) / "*.tar")) == (0, 0, 4, 0, 0)


def test_an_interrupted_shard_resumes(app, shards):
    def interrupt(done, _):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        app.index(shards, interrupt)
    assert counts(app.index(shards)) == (3, 3, 0, 0, 0)


def test_a_pattern_limits_indexing_searching_and_forgetting_to_its_shards(app, shards):
    first_two, last = shards / "part-{000..001}.tar", shards / "*2.tar"
    assert (app.index(first_two).added, app.index(last).added) == (4, 2)
    assert counts(app.index(first_two)) == (0, 4, 0, 0, 0)
    assert {Path(hit.path).stem for hit in app.search("red", last).results} == {"0004", "0005"}
    assert [(folder.photos, folder.present) for folder in app.info().folders] == [(2, True), (4, True)]
    (shards / "part-001.tar").unlink()
    assert counts(app.index(first_two)) == (0, 2, 0, 0, 1)
    assert (app.forget(first_two), names(app)) == (4, ["0004", "0005"])


@pytest.mark.parametrize("cut", [-100, 0, 100])
def test_a_cut_shard_gives_what_it_has_and_removes_nothing(app, tmp_path, cut):
    (file := tmp_path / "a.tar").write_bytes(shard({f"{n}.jpg": scene(n) for n in range(3)}))
    app.index(file)
    with tarfile.open(file) as archive:
        last = archive.getmembers()[-1]
    file.write_bytes(file.read_bytes()[: (last.offset_data if cut else last.offset) + cut])
    for _ in range(2):
        report = app.index(file)
        assert (counts(report), len(names(app))) == ((0, 2, 0, 0, 1), 3)
        assert report.failures[0].error.endswith("a.tar: the shard is damaged or cut short")


def test_a_backup_in_a_folder_is_opened_only_once_it_has_been_named(app, photos):
    (photos / "backup-2019.tar").write_bytes(shard(numbered([1])))
    assert counts(app.index(photos)) == (3, 0, 0, 0, 0)
    assert app.index(photos / "backup-2019.tar").added == 1
    assert counts(app.index(photos)) == (0, 4, 0, 0, 0)


def test_a_linked_shard_keeps_its_name_and_a_folder_may_be_named_like_one(app, shards, photos):
    (link := shards / "link.tar").symlink_to((shards / "part-000.tar").rename(shards / "blob"))
    assert (app.index(link).added, app.photos(limit=1)) == (2, [str(link / "0000.jpg")])
    assert app.index(photos.rename(photos.with_suffix(".tar"))).added == 3


def test_only_a_series_that_counts_from_zero_is_taken_for_shards():
    series = [
        "00000.tar",
        "12345.tar",
        "a/x-0.tar",
        "a/x-17.tar",
        "shard-3.tar",
        "b/t-00007-of-00010.tar",
        "c/part000.tar",
    ]
    others = ["a/1.tar", "photos.tar", "backup-2019-06.tar", "takeout-001.tar", "db_20200101_000000.tar", "v1.0.tar"]
    assert numbered_as_shards(series + others) == set(series)


def test_braces_expand_as_in_a_shell():
    assert expand_braces("{a,b}/{08..10}{x}") == [f"{c}/{n}{{x}}" for c in "ab" for n in ("08", "09", "10")]
    assert expand_braces("{0..10}") == list(map(str, range(11)))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("x.tar.gz", "a compressed shard cannot be read by offset"),
        ("none.tar", "no such file"),
        ("none-{0..2}.tar", "none-0.tar: no such file"),
        ("none*.tar", "no shard has such a name"),
        ("{0..99999999999}.tar", "1,000,000 shards at most"),
        ("text.tar", "not a whole, plain tar file"),
    ],
)
def test_a_bad_shard_gets_one_clear_line(cli, tmp_path, name, message):
    (tmp_path / "text.tar").write_text("words")
    (error,) = cli("index", tmp_path / name).errors
    assert message in error
