import os
import shutil
import sqlite3
from dataclasses import astuple, replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import seesay
from seesay.data.folders import find_photos
from seesay.parts import load_part
from tests import toys


def counts(report):
    """Added, unchanged, moved, removed, skipped."""
    return astuple(report)[:5]


def names(app, folder=None):
    return sorted(Path(hit.path).name for hit in next(app.search_many(["block"], folder, 99, update=False)).results)


def test_only_new_and_changed_photos_are_encoded(app, photos, monkeypatch):
    assert counts(app.index(photos)) == (3, 0, 0, 0, 0)
    with monkeypatch.context() as patch:
        patch.setattr(app.model.encoder, "encode_pixels", None)
        (photos / "red-blue.jpg").rename(photos / "renamed.JPG")
        shutil.copy(photos / "green-yellow.jpg", photos / "copy.jpg")
        os.utime(photos / "green-yellow.jpg", (1, 1))
        (photos / "more/blue-green.png").unlink()
        assert counts(app.index(photos)) == (1, 1, 1, 1, 0)
        moved = photos.rename(photos.with_name("moved"))
        assert counts(app.index(moved)) == (0, 0, 3, 0, 0)
    toys.draw_scene(moved / "copy.jpg", "blue", "red")
    assert counts(app.index(moved)) == (1, 2, 0, 0, 0)
    assert names(app) == ["copy.jpg", "green-yellow.jpg", "renamed.JPG"]


def test_bad_files_are_skipped_by_name_and_leave_the_index(app, photos):
    app.index(photos)
    (photos / "red-blue.jpg").write_bytes(b"")
    (photos / "also-empty.png").write_bytes(b"")
    report = app.index(photos)
    assert counts(report) == (0, 2, 0, 0, 2)
    assert all(failure.error == f"{failure.path}: the file is empty" for failure in report.failures)
    assert names(app) == ["blue-green.png", "green-yellow.jpg"]


def test_an_emptied_or_unreadable_folder_removes_nothing(app, photos, monkeypatch):
    app.index(photos)
    listing = find_photos(photos)
    outside = [file for file in listing.photos if "more" not in Path(file.path).parts]
    forbidden = replace(listing, photos=outside, unreadable=[(str(photos / "more"), "permission denied")])
    with monkeypatch.context() as patch:
        patch.setattr("seesay.retrieval.update.find_photos", lambda _: forbidden)
        assert counts(app.index(photos)) == (0, 2, 0, 0, 1)
    shutil.rmtree(photos)
    photos.mkdir()
    assert app.index(photos).removed == 0
    assert len(names(app)) == 3


def test_a_folder_limits_a_search_and_its_namesakes_stay_apart(app, photos):
    sibling = photos.with_name("photos 2")
    toys.draw_scene(sibling / os.fsdecode(b"100% [\xff] \xf0\x9f\x90\x95.jpg"), "red", "green")
    app.index(sibling)
    assert counts(app.index(photos)) == (3, 0, 0, 0, 0)
    assert (len(names(app)), len(names(app, photos)), names(app, photos / "more")) == (4, 3, ["blue-green.png"])
    assert Path(app.search("red", sibling).results[0].path).is_file()


def test_an_interrupted_run_is_searchable_and_resumes(app, photos, monkeypatch):
    detect = app.model.detector.detect

    def one_then_interrupt(paths):
        yield next(detect(paths))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(app.model.detector, "detect", one_then_interrupt)
        app.index(photos)
    assert len(names(app)) == 1
    assert counts(app.index(photos)) == (2, 1, 0, 0, 0)


def test_a_search_sees_what_another_process_has_indexed(app, toy_model, photos):
    app.search("red", photos / "more")
    assert len(names(app)) == 1
    with seesay.Seesay(toy_model, app.index_folder, "cpu") as other:
        other.index(photos)
    assert len(names(app)) == 3


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    history=st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(0, 3), min_size=1), min_size=2, max_size=4)
)
def test_after_any_history_answers_equal_a_fresh_index_s(app, tmp_path_factory, history):
    folder, colours = tmp_path_factory.mktemp("history"), list(toys.COLOURS)
    for moment, state in enumerate(history):
        shutil.rmtree(folder)
        for name, scene in state.items():
            toys.draw_scene(folder / f"{name}.png", colours[scene], colours[scene - 1])
            os.utime(folder / f"{name}.png", (moment, moment))
        found = app.search("a red block", folder).results
    with seesay.Seesay(app.model.folder, tmp_path_factory.mktemp("fresh"), "cpu") as fresh:
        fresh.model = app.model
        wanted = fresh.search("a red block", folder).results
    assert {hit.path: hit.score for hit in found} == pytest.approx({hit.path: hit.score for hit in wanted}, abs=1e-5)


def test_an_older_detector_s_index_answers_until_it_is_encoded_again(app, toy_model, photos, tmp_path):
    app.index(photos)
    detector = load_part(toy_model, "detector")
    newer = replace(detector, config=detector.config | {"release": 2})
    newer.save(tmp_path / "newer")
    replace(load_part(toy_model, "aligner"), reads=newer.fingerprint).save(tmp_path / "newer")
    with seesay.Seesay(tmp_path / "newer", app.index_folder, "cpu") as upgraded:
        assert upgraded.index(photos / "more").added == 1
        assert len(names(upgraded)) == 3
        assert counts(upgraded.index(photos)) == (2, 1, 0, 0, 0)
        assert len(names(upgraded)) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 3", "newer seesay"),
        ("PRAGMA application_id = 1", "not a seesay index"),
        ("UPDATE detectors SET fingerprint = 'x', encoder = 'y'; UPDATE regions SET detector = 'x'", "another encoder"),
    ],
)
def test_an_index_that_this_model_cannot_read_is_refused(app, photos, change, message):
    app.index(photos)
    app.close()
    database = sqlite3.connect(app.index_folder / "index.sqlite")
    database.executescript(change)
    database.close()
    with pytest.raises(seesay.SeesayError, match=message):
        app.search("red")
