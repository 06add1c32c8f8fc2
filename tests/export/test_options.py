import json

import pytest

from seesay import Caption
from seesay.cli.output import Output


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_caption_writes_every_format_at_once_and_then_keeps_its_sidecars(cli, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = contents(photos)
    options = ["--csv", "o/c.csv", "--coco", "o/c.json", "--html", "o/c.html", "--txt", "--xmp", "--json"]
    run = cli("caption", photos, "absent.jpg", *options)
    assert (run.status, len(run.errors)) == (0, 1)
    caption = run.lines[2]["caption"]
    for file in ("o/c.csv", "o/c.json", "o/c.html", "photos/red-blue.txt", "photos/red-blue.jpg.xmp"):
        assert caption in (tmp_path / file).read_text("utf-8")
    assert before.items() < contents(photos).items()

    (photos / "red-blue.txt").write_text("mine")
    run = cli("caption", photos, *options)
    assert (run.status, [error.split(" (")[0] for error in run.errors]) == (
        0,
        ["seesay: kept 3 existing .xmp", "seesay: kept 3 existing .txt"],
    )
    assert (photos / "red-blue.txt").read_text() == "mine"
    assert cli("caption", photos, "--txt", "--overwrite").errors == []
    assert (photos / "red-blue.txt").read_text() == f"{caption}\n"


def test_search_and_align_write_reports(cli, photos, tmp_path):
    cli("search", "a red block", photos, "-k", "2", "--html", tmp_path / "search.html")
    cli("align", photos / "red-blue.jpg", "a red block", "--html", tmp_path / "align.html")
    assert [(tmp_path / f"{name}.html").read_text("utf-8").count("<img") for name in ("search", "align")] == [2, 1]


def test_an_export_that_fails_for_every_photo_fails_the_command(cli, photos, tmp_path):
    (photos / "red-blue.txt").mkdir()
    truth, out = tmp_path / "truth.json", tmp_path / "out.json"
    truth.write_text('{"images": [{"id": 1, "file_name": "other.jpg"}]}')
    run = cli("caption", photos / "red-blue.jpg", "--txt", "--overwrite", "--coco", out, "--annotations", truth)
    assert (run.status, len(run.lines), len(run.errors), out.exists()) == (1, 1, 3, False)
    assert run.errors[-1] == f"seesay: could not write {out} or any .txt sidecar"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["caption", "--csv", "photos/green-yellow.jpg", "photos/red-blue.jpg"], 2, "a .csv file"),
        (["caption", "photos", "--coco", "mine.json"], 1, "not written by seesay"),
        (["caption", "photos", "--html", "link.html", "--txt", "--overwrite"], 1, "not written by seesay"),
        (["caption", "photos", "--csv", "mine.json/out.csv"], 1, "cannot be written: not a directory"),
        (["caption", "photos", "--csv", "x" * 300 + ".csv"], 1, "too long"),
        (["caption", "photos", "--coco", "out.json", "--annotations", "absent.json"], 1, "absent.json"),
        (["caption", "photos", "--annotations", "mine.json"], 2, "--coco"),
        (["caption", "photos", "--csv", "out.csv", "--overwrite"], 2, "--txt and --xmp"),
        (["search", "red", "photos", "--html", "photos"], 2, "a .html file"),
        (["align", "photos/red-blue.jpg", "red", "--html", "link.html"], 1, "not written by seesay"),
    ],
)
def test_a_bad_option_fails_before_the_model_loads(cli, photos, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("seesay.cli.commands.Seesay")
    (tmp_path / "mine.json").write_text("{}")
    (tmp_path / "link.html").symlink_to(photos / "red-blue.jpg")
    before = contents(tmp_path)
    run = cli(*arguments)
    assert (run.status, run.lines, len(run.errors)) == (status, [], 1)
    assert message in run.errors[0]
    assert contents(tmp_path) == before


def test_alternatives_are_printed_only_where_there_are_some(capsys):
    for as_json in (False, True):
        for alternatives in ([], ["b"]):
            Output(as_json).show(Caption("x.jpg", "a", [], alternatives))
    *text, plain, with_alternatives = capsys.readouterr().out.splitlines()
    assert text == ["x.jpg\ta", "x.jpg\ta", "\tor\tb"]
    assert json.loads(plain) == {"path": "x.jpg", "caption": "a", "regions": []}
    assert json.loads(with_alternatives)["alternatives"] == ["b"]
