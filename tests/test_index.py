import os
import shutil
import sqlite3
import time
from dataclasses import astuple, replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import seesay
from seesay.data.folders import find_photos
from seesay.parts import load_part
from seesay.retrieval import schema, store
from tests import toys
from tests.libraries import set_date_taken, stored_records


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
        patch.setattr("seesay.data.sources.find_photos", lambda _: forbidden)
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


def test_an_interrupted_run_is_searchable_and_resumes(app, photos, monkeypatch, caplog):
    detect = app.model.detector.detect

    def one_then_interrupt(paths):
        yield next(detect(paths))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(app.model.detector, "detect", one_then_interrupt)
        app.index(photos)
    assert len(names(app)) == 1
    with caplog.at_level("INFO", "seesay"):
        assert counts(app.index(photos)) == (2, 1, 0, 0, 0)
    assert "1 of 3 photos are already indexed" in caplog.text


def test_a_search_sees_what_another_process_has_indexed(app, toy_model, photos):
    app.search("red", photos / "more")
    assert len(names(app)) == 1
    with seesay.Seesay(toy_model, app.index_folder, "cpu") as other:
        other.index(photos)
    assert len(names(app)) == 3


def answers(app, root, example):
    requests = [
        {"query": "a red block"},
        {"query": "a red block", "folder": root / "one", "minus": ["blue"], "k": 2},
        {"like": example, "after": "2020", "before": "2021-06"},
    ]
    found = [app.search(**request, update=False).results for request in requests]
    return {(number, hit.path): hit.score for number, hits in enumerate(found) for hit in hits}


FOLDER = st.dictionaries(st.sampled_from(["a", "b", "in/c"]), st.integers(0, 3), min_size=1)
STEP = st.tuples(FOLDER, FOLDER, st.permutations(["one", "two"]), st.sampled_from([None, "one", "two/in"]))


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(history=st.lists(STEP, min_size=2, max_size=4))
def test_after_any_history_answers_equal_a_fresh_index_s(app, photos, tmp_path_factory, history):
    root, colours, example = tmp_path_factory.mktemp("history"), list(toys.COLOURS), photos / "red-blue.jpg"
    kept, fresh = (seesay.Seesay(app.model.folder, tmp_path_factory.mktemp("index"), "cpu") for _ in range(2))
    kept.model = fresh.model = app.model
    for moment, (one, two, order, forgotten) in enumerate(history):
        shutil.rmtree(root)
        for folder, state in (("one", one), ("two", two)):
            for name, scene in state.items():
                toys.draw_scene(path := root / folder / f"{name}.png", colours[scene], colours[scene - 1])
                os.utime(path, (0, time.mktime((2019 + (moment + scene) % 4, 3, 1 + moment, 0, 0, 0, 0, 0, -1))))
        for folder in order:
            kept.index(root / folder)
            answers(kept, root, example)
        if forgotten:
            kept.forget(root / forgotten)
    if forgotten:
        shutil.rmtree(root / forgotten, ignore_errors=True)
    fresh.index(root)
    with kept, fresh:
        assert answers(kept, root, example) == pytest.approx(answers(fresh, root, example), abs=1e-5)
        assert kept.photos() == fresh.photos()
        assert [kept.photo_path(kept.photo_id(path)) for path in kept.photos()] == kept.photos()
        assert kept.info().detectors == fresh.info().detectors


def test_a_search_that_has_missed_more_changes_than_are_kept_starts_again(app, photos, monkeypatch):
    monkeypatch.setattr(store, "CHANGES_KEPT", 1)
    app.index(photos / "more")
    assert len(names(app)) == 1
    app.index(photos)
    assert len(names(app)) == 3


def test_a_search_after_a_change_does_not_scan_the_library(app, photos, monkeypatch):
    app.index(photos / "more")
    assert (len(names(app)), len(names(app, photos))) == (1, 1)
    monkeypatch.setattr(store.Store, "region_ids", None)
    app.index(photos)
    assert (len(names(app)), len(names(app, photos))) == (3, 3)


@pytest.mark.parametrize("order", [["photos", "other"], ["other", "photos"]])
def test_a_move_between_two_indexed_folders_costs_no_encoding(app, photos, monkeypatch, order):
    toys.draw_scene(photos.with_name("other") / "own.jpg", "red", "green")
    for name in order:
        app.index(photos.with_name(name))
    (photos / "more").rename(photos.with_name("other") / "more")
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    reports = {name: app.index(photos.with_name(name)) for name in order}
    assert counts(reports["other"]) == (0, 1, 1, 0, 0)
    assert names(app, photos.with_name("other")) == ["blue-green.png", "own.jpg"]
    assert len(names(app)) == 4


def test_an_edit_with_a_rename_encodes_one_photo_and_keeps_no_old_versions(app, photos, monkeypatch):
    app.index(photos)
    (photos / "red-blue.jpg").rename(photos / "z.jpg")
    (photos / "green-yellow.jpg").rename(photos / "red-blue.jpg")
    toys.draw_scene(photos / "more/blue-green.png", "yellow", "red")
    monkeypatch.setattr(app.model.encoder, "encode_pixels", encode := mock.Mock(wraps=app.model.encoder.encode_pixels))
    assert counts(app.index(photos)) == (1, 0, 2, 0, 0)
    assert [len(call.args[0]) for call in encode.call_args_list] == [1]
    assert stored_records(app) == 3


def test_only_so_many_deleted_photos_keep_their_vectors(app, photos, monkeypatch):
    monkeypatch.setattr(store, "SPARES_IN_ANY_INDEX", 1)
    app.index(photos)
    for file in photos.glob("*.jpg"):
        file.unlink()
    assert (app.index(photos).removed, stored_records(app)) == (2, 2)


def test_a_deleted_photo_s_vectors_go_after_a_month(app, photos, monkeypatch):
    app.index(photos)
    (photos / "red-blue.jpg").unlink()
    app.index(photos)
    assert (len(names(app)), stored_records(app)) == (2, 3)
    monkeypatch.setattr(store, "time", mock.Mock(time=lambda: time.time() + 31 * 86400))
    app.index(photos)
    assert stored_records(app) == 2


def test_the_empty_mount_point_of_a_drive_inside_the_folder_removes_nothing(app, photos, monkeypatch, caplog):
    drive = photos / "more"
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == str(drive))
        app.index(photos)
    drive.rename(photos.with_name("away"))
    drive.mkdir()
    (photos / "red-blue.jpg").unlink()
    assert app.index(photos).removed == 1
    assert names(app) == ["blue-green.png", "green-yellow.jpg"]
    assert f"{drive} has no photos now" in caplog.text


def test_files_with_no_decoder_are_not_read_in_full(app, photos, monkeypatch):
    app.index(photos)
    (photos / "notes.heic").write_text("not a photo")
    monkeypatch.setattr("seesay.retrieval.intake.content_key", None)
    assert counts(app.index(photos)) == (0, 3, 0, 0, 1)


def test_a_format_1_index_answers_at_once_and_gets_its_dates_without_encoding(app, photos, tmp_path, monkeypatch):
    toys.draw_scene(photos / "old.jpg", "red", "green")
    set_date_taken(photos / "old.jpg", "1999:12:31 23:59:59")
    wanted = app.search("red", photos).results
    app.close()
    (tmp_path / "first").mkdir()
    first = sqlite3.connect(tmp_path / "first/index.sqlite")
    first.execute("ATTACH ? AS new", [str(app.index_folder / "index.sqlite")])
    first.executescript(f"""{";".join(schema.STEPS[0])}; PRAGMA user_version = 1;
        INSERT INTO photos SELECT path, size, mtime_ns, content FROM new.photos;
        INSERT INTO regions SELECT * FROM new.regions;
        INSERT INTO regions SELECT NULL, detector, 'of no photo', record FROM new.regions LIMIT 1;
        INSERT INTO detectors SELECT * FROM new.detectors""")
    first.close()
    app.index_folder = tmp_path / "first"
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    assert app.search("red").results == wanted
    assert counts(app.index(photos)) == (0, 4, 0, 0, 0)
    assert [Path(hit.path).name for hit in app.search("red", before="1999").results] == ["old.jpg"]
    assert (app.info().format, stored_records(app)) == (2, 4)


def test_an_older_detector_s_index_answers_until_it_is_encoded_again(app, toy_model, photos, tmp_path):
    app.index(photos)
    detector = load_part(toy_model, "detector")
    newer = replace(detector, config=detector.config | {"release": 2})
    newer.save(tmp_path / "newer")
    replace(load_part(toy_model, "aligner"), reads=newer.fingerprint).save(tmp_path / "newer")
    with seesay.Seesay(tmp_path / "newer", app.index_folder, "cpu") as upgraded:
        assert upgraded.index(photos / "more").added == 1
        assert len(names(upgraded)) == 3
        assert {(part.photos, part.is_this_detector) for part in upgraded.info().detectors} == {(3, False), (1, True)}
        assert counts(upgraded.index(photos)) == (2, 1, 0, 0, 0)
        assert len(names(upgraded)) == 3
        assert ([part.is_this_detector for part in upgraded.info().detectors], stored_records(app)) == ([True], 3)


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
