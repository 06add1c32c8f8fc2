import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.data.folders import PhotoFile, expand_paths, find_photos
from seesay.errors import SeesayError


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"123")


def found(root):
    return [Path(photo.path).relative_to(root).as_posix() for photo in find_photos(root).photos]


def test_photos_are_listed_in_order_with_size_and_time(tmp_path):
    names = ["100% [new] 🐈.png", "a.JPG", "b/a.JPG", "b/c.jpg/d.HeIc", "z.tiff"]
    make(tmp_path, *reversed(names), "notes.txt", "jpg")
    assert found(tmp_path) == names
    first = tmp_path / names[0]
    assert find_photos(tmp_path).photos[0] == PhotoFile(str(first), 3, first.stat().st_mtime_ns)


def test_hidden_trash_and_thumbnails_are_passed_over(tmp_path):
    root = tmp_path / ".asked-for"
    make(root, "a.jpg", "._a.jpg", ".a.jpg", ".Trash-1000/a.jpg", "b/@eaDir/a.jpg", "$RECYCLE.BIN/a.jpg")
    assert found(root) == ["a.jpg"]


def test_photo_managers_give_only_their_originals(tmp_path):
    originals = [
        "Lightroom/2020/a.CR3",
        "Old.aplibrary/Masters/2012/a.nef",
        "Photos Library.photoslibrary/originals/A/a.heic",
        "previews/a.jpg",
        "resources/derivatives/a.jpg",
        "thumbs up/thumbs.jpg",
    ]
    renderings = [
        "Lightroom/Catalog Smart Previews.lrdata/A/a.dng",
        "Old.aplibrary/Previews/a.jpg",
        "Photos Library.photoslibrary/resources/derivatives/masters/A/a.jpeg",
        "Photos Library.photoslibrary/resources/renders/A/a.jpeg",
        "trip/Thumbs/a.jpg",
        "trip/thumbnails/a.jpg",
    ]
    make(tmp_path, *originals, *renderings)
    assert found(tmp_path) == originals
    assert found(tmp_path / "Photos Library.photoslibrary") == ["originals/A/a.heic"]
    assert found(tmp_path / "trip/Thumbs") == ["a.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(tmp_path):
    make(tmp_path, os.fsdecode(b"caf\xe9.jpg"))
    [photo] = find_photos(tmp_path).photos
    assert Path(photo.path).read_bytes() == b"123"


def test_links_are_followed_and_real_paths_win(tmp_path):
    root = tmp_path / "root"
    make(tmp_path, "root/z/deep/a.jpg", "outside/b.jpg")
    (root / "a").symlink_to(root / "z/deep")
    (root / "z/loop").symlink_to(root)
    (root / "out1").symlink_to(tmp_path / "outside")
    (root / "out2").symlink_to(tmp_path / "outside")
    assert found(root) == ["out1/b.jpg", "z/deep/a.jpg"]
    assert find_photos(root).unreadable == []


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.tuples(*[st.sampled_from(["", "a", "a/b", "a/b/c", "m", "m/n"])] * 2), max_size=6))
def test_links_within_the_tree_change_nothing(links):
    names = ["a/b/c/x.jpg", "a/x.jpg", "m/n/x.jpg", "x.jpg"]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        make(root, *names)
        for number, (place, target) in enumerate(links):
            (root / place / str(number)).symlink_to(root / target)
        assert found(root) == names


def test_what_cannot_be_read_is_reported(tmp_path):
    make(tmp_path, "good.jpg")
    (tmp_path / "drive").symlink_to(tmp_path / "unplugged")
    (tmp_path / "gone.jpg").symlink_to(tmp_path / "nothing")
    (tmp_path / "loop.jpg").symlink_to(tmp_path / "loop.jpg")
    os.mkfifo(tmp_path / "pipe.jpg")
    assert found(tmp_path) == ["good.jpg"]
    assert [(Path(path).name, reason) for path, reason in find_photos(tmp_path).unreadable] == [
        ("drive", "broken link"),
        ("gone.jpg", "broken link"),
        ("loop.jpg", "too many levels of symbolic links"),
        ("pipe.jpg", "not a regular file"),
    ]


def test_a_forbidden_folder_does_not_stop_the_scan(tmp_path):
    make(tmp_path, "locked/a.jpg", "open/a.jpg")
    locked = tmp_path / "locked"
    locked.chmod(0)
    try:
        if os.access(locked, os.R_OK):
            pytest.skip("this user can read anything")
        assert found(tmp_path) == ["open/a.jpg"]
        assert find_photos(tmp_path).unreadable == [(str(locked), "permission denied")]
    finally:
        locked.chmod(0o700)


@pytest.mark.parametrize(("name", "cause"), [("missing", "no such folder"), ("a.jpg", "not a folder")])
def test_a_bad_root(tmp_path, name, cause):
    make(tmp_path, "a.jpg")
    with pytest.raises(SeesayError, match=cause):
        find_photos(tmp_path / name)


def test_expand_paths_keeps_order_and_non_folders(tmp_path):
    make(tmp_path, "b/2.jpg", "b/1.jpg", "a.txt")
    expanded = expand_paths(tmp_path / name for name in ["missing.jpg", "b", "a.txt"])
    assert expanded == [tmp_path / name for name in ["missing.jpg", "b/1.jpg", "b/2.jpg", "a.txt"]]


def test_listing_does_not_import_pillow():
    code = "import sys, seesay.data.folders; assert 'PIL' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
