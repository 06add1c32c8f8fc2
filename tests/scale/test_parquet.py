import os
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import seesay
from seesay.export import index_table
from tests import toys
from tests.libraries import set_date_taken


def test_the_export_holds_what_searches_and_captions_are_made_from(app, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(index_table, "ROWS_A_GROUP", 2)
    set_date_taken(photos / "red-blue.jpg", "1999:12:31 23:59:59")
    app.index(photos)
    monkeypatch.setattr(app.model.encoder, "encode_pixels", None)
    file = tmp_path / "all.parquet"
    assert app.export(file, captions=True) == 3
    assert parquet.read_metadata(file).num_row_groups == 2
    rows = parquet.read_table(file).to_pylist()
    (query,) = app.model.encoder.encode_sentences(["a red block"])
    scores = {hit.path: hit.score for hit in app.search("a red block", score="photo").results}
    assert {row["path"]: query @ row["vector"] for row in rows} == pytest.approx(scores, abs=1e-4)
    for row, caption in zip(rows, app.caption_many(photos, regions=True), strict=True):
        assert (row["caption"], row["width"], row["height"]) == (caption.caption, 300, 200)
        assert {region.box for region in caption.regions} <= set(map(tuple, row["boxes"]))
        assert np.linalg.norm(row["box_vectors"], axis=1) == pytest.approx([1] * 19, abs=0.05)
    assert rows[-1]["taken"] == datetime(1999, 12, 31, 23, 59, 59)
    assert (app.export(file, photos / "more"), parquet.read_metadata(file).num_rows) == (1, 1)


def test_captions_go_to_parquet_with_the_fields_of_the_json(cli, photos, tmp_path):
    toys.draw_scene(photos / os.fsdecode(b"z\xff.jpg"), "red", "green")
    file = tmp_path / "captions.parquet"
    lines = cli("caption", photos, "--regions", "--n-best", 2, "--parquet", file, "--json").lines
    rows = parquet.read_table(file).to_pylist()
    assert rows[-1]["path"].endswith("z\\xff.jpg")
    for row, line in zip(rows, lines, strict=True):
        assert (row["caption"], row["alternatives"]) == (line["caption"], line.get("alternatives", []))
        assert [each["box"] for each in row["regions"]] == [each["box"] for each in line["regions"]] != []


def test_an_export_that_cannot_be_made_leaves_every_file_as_it_was(cli, photos, tmp_path, monkeypatch):
    cli("index", photos)
    parquet.write_table(pa.table({"own": [1]}), own := tmp_path / "own.parquet")
    (text := tmp_path / "text.parquet").write_text("words")
    ours = tmp_path / "ours.parquet"
    assert cli("export", "--parquet", ours, "--json").lines == [{"exported": 3}]
    before = {file: file.read_bytes() for file in tmp_path.glob("*.parquet")}
    for arguments, message in [
        ([own], "was not written by seesay"),
        ([text], "was not written by seesay"),
        ([photos / "red-blue.jpg"], "must end in .parquet"),
        ([ours, tmp_path / "elsewhere"], "the index has no photos in"),
        (["s3://bucket/x.parquet"], "to a local file"),
    ]:
        assert message in cli("export", "--parquet", *arguments).errors[0]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for command in (["export"], ["caption", photos]):
        assert "pip install pyarrow" in cli(*command, "--parquet", ours).errors[0]
    assert {file: file.read_bytes() for file in tmp_path.glob("*.parquet")} == before


def test_a_model_with_no_aligner_indexes_and_exports(app, photos, tmp_path):
    detector = app.model.part("detector")
    replace(detector, config=detector.config | {"release": 2}).save(tmp_path / "bare")
    with seesay.Seesay(tmp_path / "bare", tmp_path / "bare-index", "cpu") as bare:
        assert bare.index(photos).added == bare.export(tmp_path / "bare.parquet") == 3
