import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import seesay
from seesay.retrieval import shortlist
from tests import toys
from tests.libraries import fill_with_noise, stored_records


@pytest.fixture
def many(tmp_path):
    for number in range(40):
        toys.draw_scene(tmp_path / f"many/{number}.png", "red", "blue", seed=number)
    return tmp_path / "many"


def found(app):
    return len(app.search("red", k=999).results)


def test_forgetting_gives_the_space_back_and_leaves_no_vectors(app, tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", 50)
    private = fill_with_noise(app, tmp_path / "private", 600)
    fill_with_noise(app, tmp_path / "private too", 200, seed=1)
    assert len(app.search("red").results) == 10
    assert list(app.index_folder.glob("shortlist-*"))
    before = app.info().bytes
    assert app.forget(tmp_path / "private") == 600
    assert not list(app.index_folder.glob("shortlist-*"))
    assert app.info().bytes < before / 2
    assert {Path(hit.path).parent.name for hit in app.search("red").results} == {"private too"}
    on_disk = b"".join(file.read_bytes() for file in app.index_folder.iterdir())
    assert not any(record["codes"][0].tobytes() in on_disk for record in private[::20])
    assert app.forget(tmp_path / "private") == 0


def test_forgetting_keeps_copies_elsewhere_and_drops_photos_deleted_earlier(app, photos):
    (photos / "copy.png").write_bytes((photos / "more/blue-green.png").read_bytes())
    toys.draw_scene(deleted := photos / "more/deleted.png", "red", "red")
    app.index(photos)
    deleted.unlink()
    app.index(photos)
    assert (app.forget(photos / "more"), found(app), stored_records(app)) == (1, 3, 3)
    assert (app.forget(photos), found(app), app.info().detectors) == (3, 0, [])
    assert len(list(photos.rglob("*.*"))) == 4


def test_progress_counts_the_folder_and_a_stopped_run_goes_on_later(app, many):
    stop, calls = threading.Event(), []
    assert app.index(many, lambda done, _: done == 5 and stop.set(), stop).added == 5
    assert app.index(many, lambda *call: calls.append(call)).added == 35
    assert calls == [(done, 40) for done in range(5, 41)]


def test_threads_are_answered_while_the_indexer_is_inside_a_batch(app, photos, many, monkeypatch):
    app.index(photos)
    encode, inside, go_on = app.model.encoder.encode_pixels, threading.Event(), threading.Event()

    def held_up(pixels):
        inside.set()
        go_on.wait(60)
        return encode(pixels)

    def ask(_):
        path = app.photos()[0]
        assert app.photo_path(app.photo_id(path)) == path
        assert app.align(path, "red").snippets
        return found(app)

    monkeypatch.setattr(app.model.encoder, "encode_pixels", held_up)
    with ThreadPoolExecutor(5) as threads:
        indexing = threads.submit(app.index, many)
        try:
            assert inside.wait(60)
            assert list(threads.map(ask, range(8), timeout=30)) == [3] * 8
        finally:
            go_on.set()
        assert all(3 <= count <= 43 for count in threads.map(ask, range(24)))
        assert (indexing.result().added, found(app)) == (40, 43)


def test_two_indexers_that_start_together_do_no_harm(app, many):
    with seesay.Seesay(app.model.folder, app.index_folder, "cpu") as other, ThreadPoolExecutor(2) as threads:
        reports = list(threads.map(lambda each: each.index(many), (app, other)))
    assert [report.added + report.unchanged for report in reports] == [40, 40]
    assert (found(app), stored_records(app)) == (40, 40)


def test_a_full_disk_leaves_a_usable_index_that_resumes(app, photos, many):
    app.search("red", photos)
    app.close()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(seesay.SeesayError, match="free some space"):
            app.index(many)
        app.close()
        kept = found(app)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 3 < kept < 43
    assert (app.index(many).added, found(app)) == (43 - kept, 43)


def test_indexing_clears_away_only_its_own_stale_files(app, photos):
    app.index(photos)
    left = [app.index_folder / name for name in (f".{'a1' * 16}.npz", "shortlist-0-0.npz", ".notes.npz")]
    for file in left:
        file.touch()
    app.index(photos)
    assert [file.exists() for file in left] == [False, False, True]


def test_kills_at_random_moments_leave_a_usable_index_that_resumes(toy_model, many, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    from bench.kills import survive_kills

    survive_kills(sorted(many.iterdir()), tmp_path, kills=5, seed=0, model=toy_model)
    assert (tmp_path / "index/index.sqlite").exists()
