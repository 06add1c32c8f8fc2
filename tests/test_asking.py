import os
import re
import shutil
from datetime import date, datetime
from pathlib import Path
from unittest import mock

import pytest

import seesay
from seesay.retrieval import sentences, shortlist, store
from tests import toys
from tests.libraries import fill_with_noise, set_date_taken

SENTENCES = [f"a {a} block and a {b} block {n}" for n in range(16) for a in toys.COLOURS for b in toys.COLOURS]


def numbers(result):
    return sorted(int(Path(hit.path).stem) for hit in result.results)


def scores(result):
    return {hit.path: hit.score for hit in result.results}


def test_dates_are_inclusive_and_come_from_the_photo_before_its_file(app, photos):
    june, july, undated = photos / "red-blue.jpg", photos / "green-yellow.jpg", photos / "more/blue-green.png"
    set_date_taken(june, "2019:06:30 23:59:59")
    set_date_taken(july, "2019:07:01 00:00:00")
    os.utime(undated, (0, datetime(2021, 1, 1).timestamp()))
    app.index(photos)
    for dates, wanted in [
        ({}, [undated, july, june]),
        ({"before": "2019-06"}, [june]),
        ({"after": "2019-07-01", "before": "2019"}, [july]),
        ({"after": date(2019, 6, 30), "before": datetime(2019, 6, 30, 1)}, [june]),
        ({"after": "2020"}, [undated]),
        ({"before": "2018"}, []),
    ]:
        assert app.photos(**dates) == list(map(str, wanted))
        assert scores(app.search("red", **dates)).keys() == set(map(str, wanted))
    assert (app.info().earliest, app.info().latest) == ("2019-06-30 23:59:59", "2021-01-01 00:00:00")


@pytest.mark.parametrize("text", ["03/04/2019", "19", "2019-13", "2019-02-30", "201906", "June", ""])
def test_an_unclear_date_is_refused(app, text):
    with pytest.raises(seesay.UsageError, match="2019-06-30"):
        app.search("red", after=text)


@pytest.mark.parametrize("sorted_up_to", [3, 1000])
def test_photos_come_in_pages_newest_first(app, tmp_path, monkeypatch, sorted_up_to):
    monkeypatch.setattr(store, "_PHOTOS_WORTH_SORTING", sorted_up_to)
    assert app.photos() == []
    fill_with_noise(app, tmp_path / "a", 9)
    fill_with_noise(app, tmp_path / "b", 20, seed=1)
    assert app.photos(tmp_path / "a", offset=2, limit=2) == [str(tmp_path / f"a/{number}.jpg") for number in (6, 5)]


@pytest.mark.parametrize("exact_photos", [50, 1200])
def test_filters_still_fill_any_k_with_distinct_photos(app, tmp_path, monkeypatch, exact_photos):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", exact_photos)
    fill_with_noise(app, tmp_path / "a", 700)
    assert len(app.search("red").results) == 10
    fill_with_noise(app, tmp_path / "b", 400, seed=1)
    for k in (1, 15, 10**20):
        found = app.search("red", tmp_path / "b", k, before="2019", update=False)
        assert len(set(numbers(found))) == min(k, 365)
        assert max(numbers(found)) < 365
        assert {Path(hit.path).parent.name for hit in found.results} == {"b"}
    assert app.search("red", tmp_path / "b", 1, before="2019", update=False).results[0].path == found.results[0].path
    assert numbers(app.search("red", after="2020-11-29")) == [698, 699]


def test_a_linked_subfolder_filters_by_the_name_that_it_was_indexed_under(app, photos):
    (photos / "more").symlink_to((photos / "more").rename(photos.with_name("elsewhere")))
    app.index(photos)
    assert app.photos(photos / "more") == [path := str(photos / "more/blue-green.png")]
    assert app.photo_path(app.photo_id(path)) == path


def test_an_indexed_example_finds_itself_without_being_encoded(app, photos, monkeypatch):
    app.index(photos)
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    best = app.search(like=photos / "red-blue.jpg").results[0]
    assert (best.path, best.weak) == (str(photos / "red-blue.jpg"), False)
    assert best.score == pytest.approx(1, abs=0.02)
    assert [snippet.text for snippet in best.snippets] == [""]


def test_a_box_finds_the_same_thing_in_another_place(app, photos, tmp_path):
    _, box = toys.draw_scene(tmp_path / "example.png", "red", "yellow", size=(300, 200), seed=1)
    best = app.search(folder=photos, like=tmp_path / "example.png", box=box).results[0]
    assert best.path == str(photos / "green-yellow.jpg")
    assert best.snippets[0].box[0] > 100


def test_terms_add_and_subtract_and_an_example_joins_on_the_scale_of_texts(app, photos):
    red, blue, green = (scores(app.search(text, photos)) for text in ("red", "blue", "green"))
    like = scores(app.search(like=photos / "red-blue.jpg"))
    wanted = {path: (red[path] + blue[path] - green[path] / 2) / 2 for path in red}
    assert scores(app.search("red", plus=["blue"], minus=["green"])) == pytest.approx(wanted, abs=1e-5)
    both = app.search("red", like=photos / "red-blue.jpg")
    assert scores(both) == pytest.approx({path: (red[path] + 0.4 * (like[path] - 0.4)) / 2 for path in red}, abs=1e-5)
    assert [snippet.text for snippet in both.results[0].snippets] == ["red", ""]


def test_a_query_that_is_too_long_is_cut_with_a_notice(app, photos, caplog):
    found = app.search("block" * 5000, photos)
    assert (len(found.query), len(found.results)) == (10_000, 3)
    assert "cut to its first 10000 characters" in caplog.text


def test_photo_ids_tell_copies_apart_last_and_never_name_another_file(app, photos):
    photo, copy = photos / "red-blue.jpg", shutil.copy(photos / "red-blue.jpg", photos / "copy.jpg")
    assert app.photo_id(photo) is None
    app.index(photos)
    own, other = app.photo_id(photo), app.photo_id(copy)
    assert own != other
    assert re.fullmatch(r"\w+", own)
    app.close()
    os.utime(photo, (1, 1))
    toys.draw_scene(copy, "green", "red")
    app.index(photos)
    assert (app.photo_path(own), app.photo_path(other)) == (str(photo), None)
    assert app.photo_path(app.photo_id(copy)) == str(copy)
    assert {app.photo_path(junk) for junk in ("", "../x", "0" * 16 + "1", own + "f" * 40)} == {None}


def test_beta_sets_the_length_of_snippets(app, photos):
    free, joined = (app.align(photos / "red-blue.jpg", "a red block and a blue block", beta) for beta in (0, 1e4))
    assert len(free.snippets) > len(joined.snippets) == 1


@pytest.fixture
def sentence_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(sentences, "cache_folder", lambda: tmp_path)
    return tmp_path / "sentences.sqlite"


def test_match_encodes_only_new_sentences_and_loads_only_shortlisted_ones(app, photos, sentence_cache, monkeypatch):
    photo, aligner = photos / "red-blue.jpg", app.model.aligner
    first = app.match(photo, SENTENCES, k=3)
    monkeypatch.setattr(aligner, "read", read := mock.Mock(wraps=aligner.read))
    monkeypatch.setattr(sentences.Query, "from_bytes", load := mock.Mock(wraps=sentences.Query.from_bytes))
    assert app.match(photo, SENTENCES, k=3) == first
    assert 0 < load.call_count < len(SENTENCES) / 2
    app.match(photo, ["a new one", *SENTENCES[5:]], score="photo")
    read.assert_called_once_with(["a new one"])
    assert first.results[0].score == pytest.approx(app.align(photo, first.results[0].sentence).score, abs=1e-5)


def test_the_kept_sentences_are_bounded_and_damage_costs_nothing(app, photos, sentence_cache, monkeypatch):
    monkeypatch.setattr(sentences, "MOST_BYTES", 1)
    monkeypatch.setattr(sentences, "KEPT_FROM_SENTENCES", 5)
    photo, one, two = photos / "red-blue.jpg", SENTENCES[:8], SENTENCES[8:16]
    wanted = app.match(photo, one)
    app.match(photo, two)
    monkeypatch.setattr(app.model.aligner, "read", read := mock.Mock(wraps=app.model.aligner.read))
    app.match(photo, two)
    app.match(photo, one)
    read.assert_called_once_with(one)
    sentence_cache.write_text("damaged" * 100)
    assert [hit.sentence for hit in app.match(photo, one).results] == [hit.sentence for hit in wanted.results]
    assert not sentence_cache.exists() or b"damaged" not in sentence_cache.read_bytes()


@pytest.mark.parametrize("count", [10, 256])
def test_matching_many_photos_answers_as_each_does_alone(app, photos, sentence_cache, count):
    paths = [photos / "red-blue.jpg", photos / "absent.jpg", photos / "green-yellow.jpg"]
    first, failure, last = app.match_many(paths, SENTENCES[:count], k=2)
    assert isinstance(failure, seesay.Failure)
    for together in (first, last):
        alone = app.match(together.path, SENTENCES[:count], k=2)
        assert [hit.score for hit in together.results] == pytest.approx([hit.score for hit in alone.results], abs=1e-5)
