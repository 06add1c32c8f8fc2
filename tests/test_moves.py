import os
import shutil

import pytest

from tests import toys


@pytest.mark.parametrize("leaves_the_folder_empty", [False, True])
def test_photos_deleted_or_edited_while_their_root_moved_leave(app, photos, leaves_the_folder_empty):
    toys.draw_scene(photos / "deleted.jpg", "red", "green")
    app.index(photos)
    moved = photos.rename(photos.with_name("moved"))
    if leaves_the_folder_empty:
        photos.mkdir()
    (moved / "deleted.jpg").unlink()
    toys.draw_scene(moved / "red-blue.jpg", "yellow", "red")
    report = app.index(moved)
    assert (report.added, report.moved, report.removed) == (1, 2, 2)
    assert sorted(hit.path for hit in app.search("red").results) == sorted(map(str, moved.rglob("*.*")))


@pytest.mark.parametrize("mounted", [".", "photos", "photos/more"])
def test_a_copy_of_most_of_an_unplugged_drive_leaves_the_rest_indexed(app, photos, monkeypatch, caplog, mounted):
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(photos.parent / mounted))
        app.index(photos)
    copy = shutil.copytree(photos, photos.with_name("copy"), ignore=shutil.ignore_patterns("more"))
    photos.rename(photos.with_name("away"))
    assert app.index(copy).removed == 0
    assert app.photos(photos) == [str(photos / "more/blue-green.png")]
    assert f"{photos} is gone, but the index keeps 1 of its photos" in caplog.text


def test_a_copy_of_a_few_photos_of_a_missing_root_leaves_the_rest_indexed(app, photos):
    app.index(photos)
    copy = shutil.copytree(photos / "more", photos.with_name("copy"))
    photos.rename(photos.with_name("away"))
    assert app.index(copy).removed == 0
    assert len(app.photos(photos)) == 2
