import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from seesay import Alignment, Caption, Failure, RegionCaption, SeesayError, UsageError, save_results
from seesay.export import coco, table
from tests.export.texts import any_text

PATHS = [folder + name for folder in ("", "a/", "a/b/") for name in ("1.jpg", "01.png", "2.jpg", "3.jpg", "x.jpg")]


def captions(*paths):
    return [Caption(path, f"about {path}", []) for path in paths]


def rows_of(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter))


@given(st.lists(st.tuples(any_text, any_text), min_size=1, max_size=3))
def test_no_cell_is_a_formula_and_no_text_adds_a_row(pairs):
    content = table.csv_bytes([Caption(path, text, [], [text]) for path, text in pairs])
    assert table.SIGNATURE.match(content)
    assert [len(row) for row in rows_of(content)] == [3] * (len(pairs) + 1)
    for delimiter in ",;":
        cells = [cell for row in rows_of(content, delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in cells)


def test_a_table_has_only_the_columns_it_needs_and_shows_any_name():
    assert rows_of(table.csv_bytes([Caption("犬.jpg", "a well-fed dog", [])])) == [
        ["path", "caption"],
        ["犬.jpg", "a well-fed dog"],
    ]
    full = Caption("caf\udce9.jpg", "a", [RegionCaption((1, 2, 3, 4), 0.5, "c")], ["b"])
    assert rows_of(table.csv_bytes([full, Caption("=1.jpg", "d", [])])) == [
        ["path", "caption", "alternative_1", "region_1", "box_1"],
        ["caf\\xe9.jpg", "a", "b", "c", "[1, 2, 3, 4]"],
        ["'=1.jpg", "d", "", "", ""],
    ]


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        (["000000000139.jpg", "a/COCO_val2014_000000000042.jpg", "./000000000139.jpg"], [139, 42]),
        (["p/1.jpg", "p/01.png"], ["1.jpg", "01.png"]),
        (["p/a/x.jpg", "p/ab/x.jpg", "p/7.jpg"], ["a/x.jpg", "ab/x.jpg", "7.jpg"]),
        (["caf\udce9.jpg"], ["caf\udce9.jpg"]),
    ],
)
def test_pycocotools_loads_the_results(tmp_path, paths, ids):
    save_results(captions(*paths), tmp_path / "out.json")
    truth = COCO()
    truth.dataset = {"images": [{"id": each} for each in ids]}
    truth.createIndex()
    assert [entry["image_id"] for entry in truth.loadRes(str(tmp_path / "out.json")).anns.values()] == ids


@given(st.sets(st.sampled_from(PATHS), min_size=1, max_size=6))
def test_every_photo_gets_an_id_of_its_own(paths):
    entries, failures = coco.with_ids(captions(*sorted(paths)), None)
    assert ({each.path for each in entries.values()}, failures) == (paths, [])
    assert len(set(map(type, entries))) == 1


def test_annotations_give_the_ids_and_photos_without_one_are_left_out(tmp_path):
    truth, out = tmp_path / "truth.json", tmp_path / "out.json"
    images = [{"id": 5, "file_name": "1.jpg"}, {"id": 6, "file_name": "b/1.jpg"}, {"id": 7, "file_name": "2.jpg"}]
    truth.write_text(json.dumps({"images": images}))
    left_out = save_results(captions("a/1.jpg", "b/1.jpg", "c/1.jpg", "3.jpg"), out, truth)
    assert [failure.path for failure in left_out] == ["c/1.jpg", "3.jpg"]
    loaded = COCO(str(truth)).loadRes(str(out)).imgToAnns
    assert {key: entry["caption"] for key, (entry,) in loaded.items()} == {5: "about a/1.jpg", 6: "about b/1.jpg"}


@pytest.mark.parametrize("text", ["", "[]", '{"images": [1]}', '{"images": [{"id": [], "file_name": "x"}]}'])
def test_malformed_annotations_are_named(tmp_path, text):
    (tmp_path / "truth.json").write_text(text)
    with pytest.raises(SeesayError, match=r"truth\.json: not COCO"):
        save_results(captions("1.jpg"), tmp_path / "out.json", tmp_path / "truth.json")


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("out.csv", "\ufeffpath,caption\r\nx.jpg,my own words\r\n"),
        ("out.json", '[\n{"image_id": 1, "caption": "by another model"}\n]'),
        ("out.html", "<!doctype html>\n<p>mine"),
    ],
)
def test_only_our_own_file_or_an_empty_one_is_replaced(tmp_path, name, theirs):
    out = tmp_path / name
    out.touch()
    save_results(captions("first.jpg"), out)
    save_results(captions("second.jpg"), out)
    assert set(re.findall(rb"(\w+)\.jpg", out.read_bytes())) == {b"second"}
    out.write_bytes(theirs.encode())
    with pytest.raises(SeesayError, match="not written by seesay"):
        save_results(captions("third.jpg"), out)
    assert out.read_bytes() == theirs.encode()


def test_an_interrupted_run_keeps_its_results_unless_there_are_earlier_ones(tmp_path):
    def interrupted(path):
        yield from captions(path)
        raise KeyboardInterrupt

    for path in ("1.jpg", "2.jpg"):
        with pytest.raises(KeyboardInterrupt):
            save_results(interrupted(path), tmp_path / "out.json")
        assert [entry["image_id"] for entry in json.loads((tmp_path / "out.json").read_text())] == [1]
    assert [file.name for file in tmp_path.iterdir()] == ["out.json"]


def test_nothing_is_written_without_a_result_that_the_format_can_hold(tmp_path):
    with pytest.raises(SeesayError, match=r"nothing to write; x\.jpg: empty"):
        save_results([Failure("x.jpg", "x.jpg: empty")], tmp_path / "out.json")
    with pytest.raises(UsageError, match="cannot hold"):
        save_results(Alignment("x.jpg", "a dog", 0.1, []), tmp_path / "out.csv")
    with pytest.raises(UsageError, match="must end in"):
        save_results(captions("x.jpg"), tmp_path / "x.jpg")
    assert not list(tmp_path.iterdir())


def test_annotations_may_have_ids_with_a_point_and_a_syntax_error_names_its_line(tmp_path):
    annotations, results, caption = tmp_path / "annotations.json", tmp_path / "out.json", Caption("x.jpg", "a", [])
    annotations.write_text('{"images": [\n{"id": 139.0, "file_name": "x.jpg"}]}')
    save_results(caption, results, annotations)
    assert '"image_id": 139,' in results.read_text()
    annotations.write_text('{"images": [\n{"id": 139 "file_name": "x.jpg"}]}')
    with pytest.raises(SeesayError, match="line 2"):
        save_results(caption, results, annotations)
