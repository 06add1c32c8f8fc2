import numpy as np
import pytest
from PIL import Image

import seesay
from tests import toys


def centre_x(box):
    return (box[0] + box[2]) / 2


def test_search_finds_the_photo_that_the_words_describe(app, photos):
    found = app.search("a green block is beside a yellow block", photos, score="alignment")
    assert found.results[0].path == str(photos / "green-yellow.jpg")
    assert len({hit.path for hit in found.results}) == 3
    assert [hit.score for hit in found.results] == sorted((hit.score for hit in found.results), reverse=True)


def test_align_puts_each_phrase_on_its_block_in_full_size_pixels(app, photos):
    first, *_, last = app.align(photos / "red-blue.jpg", "A red block and a blue block.").snippets
    assert centre_x(first.box) < 150 < centre_x(last.box) < 300
    assert first.text.startswith("A red")
    assert last.text.endswith("block.")


def test_boxes_belong_to_the_upright_photo(app, photos, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = photos / "more/blue-green.png"
    Image.open(upright).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "sideways.png", exif=exif)
    sentence = "a blue block and a green block"
    assert app.align(tmp_path / "sideways.png", sentence).snippets == app.align(upright, sentence).snippets


def test_align_match_and_search_give_one_score(app, photos):
    sentence, photo = "a red block and a blue block", photos / "red-blue.jpg"
    unindexed = app.align(photo, sentence)
    (hit,) = [hit for hit in app.search(sentence, photos).results if hit.path == str(photo)]
    assert app.align(photo, sentence) == unindexed
    assert hit.score == pytest.approx(unindexed.score, abs=1e-5)
    assert app.match(photo, [sentence]).results[0].score == pytest.approx(hit.score, abs=1e-5)
    assert [(s.text, s.box) for s in hit.snippets] == [(s.text, s.box) for s in unindexed.snippets]


def test_a_file_of_queries_answers_as_each_query_does_alone(app, photos):
    queries = [f"a {left} block and a {right} block" for left in toys.COLOURS for right in toys.COLOURS] * 3
    together = list(app.search_many(queries, photos, k=2))
    for query, result in list(zip(queries, together, strict=True))[-5:]:
        app.close()
        alone = app.search(query, k=2).results
        assert [(h.path, [s.box for s in h.snippets]) for h in result.results] == [
            (h.path, [s.box for s in h.snippets]) for h in alone
        ]


def test_match_ranks_sentences_and_lists_each_once(app, photos):
    sentences = ["a green block and a yellow block", "a red block and a blue block"] * 2
    results = app.match(photos / "red-blue.jpg", sentences, score="alignment").results
    assert [result.sentence for result in results] == sentences[1::-1]


def test_captions_name_the_photo_and_its_regions(app, photos):
    result = app.caption(photos / "red-blue.jpg", regions=True, box=(165, 20, 290, 190))
    assert result.caption.startswith("A red block")
    assert result.caption.endswith("a blue block.")
    asked, *found = result.regions
    assert (asked.box, asked.caption) == ((165, 20, 290, 190), "a blue block")
    assert {"a red block", "a blue block"} <= {region.caption for region in found}
    assert len({region.caption for region in found}) == len(found)


def test_a_bad_photo_keeps_its_place_and_shifts_nothing(app, photos):
    (photos / "bad.jpg").write_text("not a photo")
    paths = [photos / "red-blue.jpg", photos / "bad.jpg", photos / "absent.jpg", photos / "green-yellow.jpg"]
    results = list(app.caption_many(paths))
    assert [type(result) for result in results] == [seesay.Caption, seesay.Failure, seesay.Failure, seesay.Caption]
    assert results[3] == app.caption(paths[3])
    aligned = list(app.align_many([(paths[1], "red"), (paths[0], " "), (paths[3], "green")]))
    assert "bad.jpg" in aligned[0].error
    assert "empty" in aligned[1].error
    assert aligned[2] == app.align(paths[3], "green")


def test_an_indexed_photo_is_not_encoded_again_unless_it_changed(app, photos, monkeypatch):
    photo = photos / "red-blue.jpg"
    app.index(photos)
    with monkeypatch.context() as patch:
        patch.setattr(app.model.encoder, "encode_pixels", None)
        assert "red" in app.caption(photo).caption
    toys.draw_scene(photo, "yellow", "green")
    assert "yellow" in app.caption(photo).caption


def test_a_photo_does_not_depend_on_its_batch(app, photos):
    paths = sorted(photos.glob("*.jpg"))
    together = np.array(list(app.model.detector.detect(paths)))
    alone = np.array([next(app.model.detector.detect([path])) for path in paths])
    assert together.tobytes() == alone.tobytes()


@pytest.mark.parametrize("sentence", ["🐕", "一只狗在跑", "  Zxqv's   über-block!! ", "a " * 300, "\udce9 red"])
def test_any_text_is_covered_by_its_snippets(app, photos, sentence):
    snippets = app.align(photos / "red-blue.jpg", sentence).snippets
    assert [word for snippet in snippets for word in snippet.text.split()] == sentence.split()
    assert all(sentence[snippet.start : snippet.end] == snippet.text for snippet in snippets)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda app, folder: app.search(" ", folder), "empty"),
        (lambda app, folder: app.search("red", folder, k=0), "at least 1"),
        (lambda app, folder: app.search("red", folder / "absent"), "no such folder"),
        (lambda app, folder: app.search("red"), "no index"),
        (lambda app, folder: app.search_many("red", folder), "list"),
        (lambda app, folder: app.match(folder / "red-blue.jpg", []), "no sentences"),
        (lambda app, folder: app.caption(folder), "a folder"),
        (lambda app, folder: app.caption(folder / "red-blue.jpg", box=(5, 5, 1, 9)), "X1 less than X2"),
        (lambda app, folder: app.caption(folder / "red-blue.jpg", box=(400, 5, 500, 9)), "outside"),
    ],
)
def test_bad_requests_name_their_cause(app, photos, call, message):
    with pytest.raises(seesay.SeesayError, match=message):
        call(app, photos)
