import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image

from seesay import Failure
from seesay.cli import main
from seesay.skipped import summarise_skipped

SNIPPET_KEYS = {"text", "start", "end", "box", "score"}


def modules_after(*arguments):
    program = "import sys; from seesay.cli import main\ntry: main(sys.argv[1:])\nfinally: print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(run.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not modules_after("--help") & {"numpy", "torch", "PIL"}


def test_indexing_and_searching_on_a_cpu_import_neither_torch_nor_transformers(cli, toy_model, photos, tmp_path):
    cli("search", "red", photos)
    modules = modules_after(
        "search", "red", photos, "--index", tmp_path / "new", "--model", toy_model, "--device", "cpu"
    )
    assert "onnxruntime" in modules
    assert not modules & {"torch", "transformers", "fastapi", "seesay.export.files", "fsspec", "ray", "pyarrow"}


def test_index_and_search_print_the_documented_json_and_leave_the_photos_alone(cli, photos):
    before = {path: path.stat().st_mtime_ns for path in [photos, *photos.rglob("*")]}
    counts = {"added": 3, "unchanged": 0, "moved": 0, "removed": 0, "skipped": 0, "failures": []}
    assert cli("index", photos, "--json").lines == [counts]
    (line,) = cli("search", "A red block", "-k", "2", photos, "--json").lines
    assert (line["query"], len(line["results"])) == ("A red block", 2)
    assert line["results"][0].keys() == {"path", "score", "weak", "snippets"}
    assert line["results"][0]["snippets"][0].keys() == SNIPPET_KEYS
    assert before == {path: path.stat().st_mtime_ns for path in [photos, *photos.rglob("*")]}


def test_files_of_queries_sentences_and_pairs_answer_in_order(cli, photos, tmp_path):
    lines = tmp_path / "lines.txt"
    lines.write_bytes(b"\xef\xbb\xbfred\r\n\r\ngreen\r\n")
    assert [line["query"] for line in cli("search", "--queries", lines, photos, "--json").lines] == ["red", "green"]
    matched = cli("match", photos, "--sentences", lines, "-k", "1", "--json").lines
    assert [(line.keys(), len(line["results"])) for line in matched] == [({"path", "results"}, 1)] * 3
    lines.write_text("photos/red-blue.jpg\tred\nno tab here\nabsent.jpg\tblue\nphotos/green-yellow.jpg\tgreen\n")
    run = cli("align", "--pairs", lines, "--json")
    assert [line.get("sentence") for line in run.lines] == ["red", None, None, "green"]
    assert (run.status, len(run.errors)) == (0, 2)
    assert "line 2" in run.lines[1]["error"]


def test_every_command_draws_and_no_drawing_replaces_or_joins_the_photos(cli, photos):
    photo, drawn = photos / "red-blue.jpg", photos / "drawn"
    Image.open(photo).save(photos / "red-blue.png")
    cli("caption", photo, photos / "red-blue.png", "--regions", "--draw", drawn)
    cli("search", "a red block", photos, "-k", "2", "--draw", drawn)
    cli("align", photo, "a red block", "--draw", drawn / "aligned.png")
    assert [Image.open(path).format for path in drawn.iterdir()] == ["PNG"] * 5
    assert cli("index", photos, "--json").lines[0]["added"] == 0
    original = photo.read_bytes()
    assert cli("align", photo, "a red block", "--draw", photo).status == 1
    assert photo.read_bytes() == original


def test_serve_hands_its_options_to_the_server(cli, photos, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr("seesay.web.serve", lambda app, *options: calls.append((app.index_folder, *options)))
    cli("serve", photos, "--index", tmp_path, "--port", "0", "--host", "::1", "--token", "word")
    cli("serve", "--index", tmp_path)
    assert calls == [(tmp_path, photos, "::1", 0, "word"), (tmp_path, None, "127.0.0.1", None, None)]


def test_a_name_cannot_add_lines_to_the_output(cli, photos):
    (photos / "red-blue.jpg").rename(photos / "a\nb\x1b[2J.jpg")
    lines = cli("search", "red", photos).lines
    assert len(lines) == 3
    assert any("a\\nb\\x1b[2J.jpg" in line for line in lines)


def test_paths_come_as_lines_or_as_raw_bytes_ended_by_nuls(toy_model, photos, capsysbinary):
    (photos / "red-blue.jpg").rename(photos / os.fsdecode(b"a\n\xff.jpg"))
    wanted = sorted(os.fsencode(path) for path in photos.rglob("*.*"))
    search = ["search", "red", str(photos), "--model", str(toy_model), "--device", "cpu", "-q"]
    assert main([*search, "-0"]) == 0
    assert sorted(capsysbinary.readouterr().out.split(b"\0")) == [b"", *wanted]
    assert main([*search, "--paths"]) == 0
    assert sorted(capsysbinary.readouterr().out.splitlines()) == [path.replace(b"\n", b"\\n") for path in wanted]


def test_any_name_survives_a_real_pipe_in_an_ascii_locale(toy_model, photos):
    name = os.fsencode((photos / "red-blue.jpg").rename(photos / os.fsdecode(b"a\n\xff \xf0\x9f\x90\x95.jpg")))
    (photos / os.fsdecode(b"empty\xe9.jpg")).touch()
    search = [sys.executable, "-m", "seesay", "search", "red", photos, "--model", toy_model, "--device", "cpu"]
    text, as_json = (
        subprocess.run([*search, *options], capture_output=True, check=True, env=os.environ | {"LC_ALL": "C"})
        for options in ([], ["--json"])
    )
    assert name.replace(b"\n", b"\\n") in [line.split(b"\t")[1] for line in text.stdout.splitlines()]
    assert name in [os.fsencode(hit["path"]) for hit in json.loads(as_json.stdout)["results"]]
    assert b"empty\\xe9.jpg: the file is empty" in text.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_output_to_a_full_disk_gets_one_clear_line(cli, toy_model, photos, options):
    cli("index", photos)
    with Path("/dev/full").open("w") as full:
        info = [sys.executable, "-m", "seesay", "info", "--model", toy_model, *options]
        run = subprocess.run(info, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (1, "seesay: no space left on device\n")


def test_an_interrupted_search_of_a_folder_says_that_its_indexing_is_kept(cli, photos, monkeypatch):
    monkeypatch.setattr("seesay.api.update_index", mock.Mock(side_effect=KeyboardInterrupt))
    run = cli("search", "red", photos)
    assert (run.status, run.errors) == (130, ["Interrupted. What was done is kept; run the command again to go on."])


def test_search_by_example_info_and_forget(cli, photos, tmp_path):
    example = photos / "red-blue.jpg"
    assert cli("search", "--like", example, photos, "--paths", "--draw", tmp_path / "drawn").lines[0] == str(example)
    assert len(list((tmp_path / "drawn").iterdir())) == 3
    inside = cli("search", "red", "--plus", "blue", "--minus", "green", "--in", photos / "more", "--paths")
    assert inside.lines == [str(photos / "more/blue-green.png")]
    assert "of those dates" in cli("search", "red", "--before", "1990").errors[0]
    assert f"folder\t{photos}\t3 photos" in cli("info").lines
    assert cli("forget", photos / "more", "--json").lines == [{"forgotten": 1}]
    assert cli("info", "--json").lines[0]["folders"] == [{"path": str(photos), "photos": 2, "present": True}]


def test_the_summary_of_skipped_files_gives_each_hint_once_and_groups_many():
    def failures(count, reason):
        return [Failure(f"{number}.x", f"{number}.x: {reason}") for number in range(count)]

    heic = failures(2, "HEIC photos need a decoder: pip install pillow-heif")
    few = list(summarise_skipped(heic + failures(2, "the file is empty")))
    assert (len(few), "".join(few).count("pip install")) == (3, 1)
    _, empty = summarise_skipped(heic + failures(500, "the file is empty"))
    assert empty.startswith("skipped 500 files (0.x, 1.x, 2.x and 497 more")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["caption", "absent.jpg"], 1, "absent.jpg: no such file"),
        (["caption", "notes.jpg"], 1, "not a photo"),
        (["caption", "nothing"], 1, "no photos in nothing"),
        (["caption", "photos", "--box", "1,2,3"], 2, "four numbers"),
        (["index", "absent"], 1, "absent: no such folder"),
        (["index", "photos", "--index", "notes.jpg"], 1, "notes.jpg"),
        (["search", "", "photos"], 2, "the query is empty"),
        (["search"], 2, "QUERY"),
        (["search", "red", "photos", "--after", "03/04/2019"], 2, "2019-06-30"),
        (["search", "red", "photos", "--in", "photos"], 2, "either FOLDER"),
        (["search", "red", "photos", "--box", "1,2,3,4"], 2, "--like"),
        (["search", "--like", "absent.jpg", "photos"], 1, "absent.jpg: no such file"),
        (["search", "--minus", "red"], 2, "QUERY"),
        (["align", "photos/red-blue.jpg", "red", "--beta", "-1"], 2, "beta"),
        (["info"], 1, "no index"),
        (["index", "photos", "--index", "empty.txt"], 1, "empty.txt is a file"),
        (["forget", ""], 2, "name the folder"),
        (["search", "red"], 1, "seesay index FOLDER"),
        (["search", "--queries", "absent.txt"], 1, "absent.txt"),
        (["search", "red", "photos", "--model", "photos"], 1, "not a seesay model"),
        (["align", "photos/red-blue.jpg", " "], 2, "the sentence is empty"),
        (["match", "photos", "--sentences", "empty.txt"], 1, "empty"),
        (["serve", "absent", "--port", "0"], 1, "absent: no such folder"),
        (["serve", "loop", "--port", "0"], 1, "loop: too many levels"),
        (["serve", "photos", "--port", "70000"], 2, "a port is a number"),
        (["train", "best", "--data", "photos", "--out", "out"], 2, "unknown recipe"),
        (["eval", "captions", "--data", "absent"], 1, "absent"),
    ],
)
def test_bad_input_gets_one_clear_line(cli, photos, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.jpg").write_text("some notes")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "nothing").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    run = cli(*arguments)
    assert (run.status, run.lines, len(run.errors)) == (status, [], 1)
    assert message in run.errors[0]
