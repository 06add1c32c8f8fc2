import json
import re
import shutil

import pytest

import seesay
from seesay.generate.captioner import Captioner
from seesay.metrics.boxes import box_recall
from tests import toys
from tests.export.test_report import Parsed

SENTENCES = ["a red dog runs here", "two blue cats sleep there", "one green frog jumps far", "some yellow birds sing"]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_coco(folder, **splits):
    """Each split maps ids to file names. Its photos take SENTENCES in turn."""
    for split, names in splits.items():
        for name in names.values():
            toys.draw_scene(folder / split / name, "red", "blue")
        images = [{"id": image_id, "file_name": name} for image_id, name in names.items()]
        captions = [{"id": n, "image_id": key, "caption": SENTENCES[n]} for n, key in enumerate(names)]
        write_json(folder / f"annotations/captions_{split}.json", {"images": images, "annotations": captions})
    return folder


@pytest.fixture
def coco(tmp_path):
    return write_coco(
        tmp_path / "coco", train={7: "t.jpg"}, dev={8: "d.jpg"}, test={1: "a.jpg", 2: "b.jpg", 3: "c.jpg"}
    )


@pytest.fixture
def score(tmp_path):
    def run(data, ids, **options):
        entries = [{"image_id": key, "caption": text} for key, text in zip(ids, SENTENCES, strict=False)]
        results = write_json(tmp_path / "results.json", entries)
        return seesay.evaluate("captions", data, results=results, meteor=False, **options)

    return run


@pytest.mark.parametrize(
    "ids", [[1, 2, 3], ["1", "2", 3.0], ["a.jpg", "b.jpg", "c.jpg"], ["a", "b", "c"], ["test/a.jpg", r"D:\b.jpg", 3]]
)
def test_results_are_scored_by_any_kind_of_id_with_no_model(coco, score, ids, monkeypatch, caplog):
    monkeypatch.setattr("seesay.evaluation.tasks.Model", None)
    answer = score(coco, ids)
    assert (answer["split"], answer["photos"], caplog.text) == ("test", 3, "")
    figures = [answer["metrics"][name] for name in ("bleu_4", "cider_d", "distinct", "copies")]
    assert figures == pytest.approx([100, 1000, 100, 100 / 3])


@pytest.mark.parametrize("with_annotations", [True, False])
def test_written_results_come_back_to_their_photos_though_ids_and_names_cross(tmp_path, with_annotations):
    names = {1: "2.jpg", 2: "3.jpg", 3: "1.jpg"}
    data, file = write_coco(tmp_path / "coco", test=names), tmp_path / "out.json"
    captions = [seesay.Caption(str(data / "test" / name), SENTENCES[key - 1], []) for key, name in names.items()]
    seesay.save_results(captions, file, data / "annotations/captions_test.json" if with_annotations else None)
    assert seesay.evaluate("captions", data, results=file, meteor=False)["metrics"]["bleu_4"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("ids", "split", "message"),
    [
        ([1, 2, 99], None, "1 of its 3 ids are not in .*: 99; .*--split"),
        ([1, "a.jpg", 3], None, "more than one caption, under 1, 'a.jpg'"),
        ([1, 2], "dev", r"none of its ids \(1, 2\) is in the dev split"),
    ],
)
def test_ids_that_do_not_fit_are_named(coco, score, ids, split, message):
    with pytest.raises(seesay.SeesayError, match=message):
        score(coco, ids, split=split)


@pytest.mark.parametrize(
    ("ids", "split", "scored", "warning"),
    [
        ([1, 2], None, ("test", 2), "Left out 1 of 3 photos that have no caption"),
        ([1, 2, 3, 8], None, ("dev+test", 4), "1 of dev, 3 of test"),
        ([1, 2, 3, 99], "test", ("test", 3), "not in the test split: 99"),
    ],
)
def test_a_file_that_is_not_one_whole_split_is_scored_with_a_warning(coco, score, ids, split, scored, warning, caplog):
    answer = score(coco, ids, split=split)
    assert (answer["split"], answer["photos"]) == scored
    assert warning in caplog.text


def test_splits_that_use_the_same_ids_are_told_apart_by_size_or_by_the_user(tmp_path, score):
    data = write_coco(tmp_path / "coco", dev={1: "a.jpg", 2: "b.jpg"}, test={1: "x.jpg", 2: "y.jpg", 3: "z.jpg"})
    assert score(data, [1, 2])["split"] == "dev"
    assert score(data, [1, 2], split="test")["split"] == "test"
    with pytest.raises(seesay.SeesayError, match="dev and test alike"):
        score(data, [1])


def test_results_need_no_photos(coco, score):
    shutil.rmtree(coco / "test")
    assert score(coco / "annotations/captions_test.json", [1, "b", 3])["metrics"]["bleu_4"] == pytest.approx(100)


def test_karpathys_splits_and_numbers_hold_without_photos(tmp_path, score):
    images = [
        {
            "filepath": "val2014",
            "filename": f"COCO_val2014_{n + 40:012}.jpg",
            "split": split,
            "sentences": [{"raw": text}],
        }
        for n, (split, text) in enumerate(zip(["test", "test", "val", "restval"], SENTENCES, strict=True))
    ]
    answer = score(write_json(tmp_path / "dataset_coco.json", {"images": images, "dataset": "coco"}), [40, 41])
    assert (answer["split"], answer["metrics"]["bleu_4"], answer["metrics"]["copies"]) == (
        "test",
        pytest.approx(100),
        0,
    )


def test_results_may_be_json_lines_after_a_byte_order_mark(coco, tmp_path):
    lines = (json.dumps({"image_id": key, "caption": SENTENCES[key - 1]}) for key in (3, 1, 2))
    (file := tmp_path / "results.jsonl").write_text("\r\n".join(lines), "utf-8-sig")
    assert seesay.evaluate("captions", coco, results=file, meteor=False)["metrics"]["bleu_4"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[]", "holds no captions"),
        (b'[\n{"image_id": 1,', "line 2: not valid JSON"),
        (b'[{"image_id": 1, "caption": "a"}, {"id": 2}]', "entry 2: not in COCO's results format"),
        (b'[{"image_id": 1, "caption": ["a", "b"]}]', "not one sentence"),
        (b'{"images": [], "annotations": []}', "holds annotations"),
        ("[]".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_results_file_gets_its_cause(coco, tmp_path, content, message):
    (file := tmp_path / "results.json").write_bytes(content)
    with pytest.raises(seesay.SeesayError, match=message):
        seesay.evaluate("captions", coco, results=file)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("retrieval", {"beam": 2}),
        ("detector", {"results": "r.json"}),
        ("captions", {"results": "r.json", "beam": 2}),
        ("captions", {"beam": 0}),
        ("captions", {"html": "report.csv"}),
        ("captions", {"split": "val"}),
    ],
)
def test_wrong_options_are_refused_before_any_work(task, options):
    with pytest.raises(seesay.UsageError):
        seesay.evaluate(task, "absent", **options)


def test_the_report_orders_cases_keeps_text_as_text_and_replaces_only_its_own(coco, tmp_path):
    hostile, report = "<script>alert(1)</script>", tmp_path / "report.html"
    entries = [{"image_id": 1, "caption": SENTENCES[0]}, {"image_id": 2, "caption": hostile}]
    options = {"results": write_json(tmp_path / "<i>.json", entries), "html": report, "meteor": False}
    for _ in range(2):
        seesay.evaluate("captions", coco, **options)
    html = report.read_text("utf-8")
    tags = Parsed(html).tags
    assert not {"script", "i"} & {tag for tag, _ in tags}
    pictures = [(each["alt"], each["src"][:15]) for tag, each in tags if tag == "img"]
    assert pictures == [(hostile, "data:image/jpeg"), (SENTENCES[0], "data:image/jpeg")]
    assert html.index("Worst") < html.index(SENTENCES[1]) < html.index("Best") < html.index("CIDEr-D 1000.0")

    report.write_text("my own page")
    with pytest.raises(seesay.SeesayError, match="not written by seesay"):
        seesay.evaluate("captions", coco, **options)


@pytest.mark.parametrize(
    ("task", "cards", "best"),
    [("retrieval", 24, "rank 1<"), ("grounding", 24, "2 of 2 right"), ("detector", 12, "2 of 2")],
)
def test_every_task_reports_its_cases(toy_model, toy_data, tmp_path, capsys, task, cards, best):
    seesay.evaluate(task, toy_data, model=toy_model, device="cpu", html=tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert len(Parsed(html).of_class("case")) == cards
    assert best in html.split(">Best<")[1].split('class="card case"')[1]
    assert capsys.readouterr().out == ""


def test_queries_that_miss_the_first_ten_are_ordered_by_their_true_rank(toy_model, toy_data, tmp_path):
    names = sorted(photo.name for photo in (toy_data / "Images").iterdir())[:20]
    data = write_json(tmp_path / "test.json", {str(toy_data / "Images" / name): "a red block" for name in names})
    seesay.evaluate("retrieval", data, model=toy_model, device="cpu", html=tmp_path / "report.html")
    ranks = re.findall(r">rank (\d+)<", (tmp_path / "report.html").read_text("utf-8"))
    assert list(map(int, ranks)) == [*range(20, 10, -1), *range(1, 11)]


def test_the_beam_reaches_the_decoder_and_a_models_results_score_as_the_model_does(
    app, toy_model, toy_data, tmp_path, monkeypatch
):
    beams, sentences = [], Captioner.sentences
    monkeypatch.setattr(Captioner, "sentences", lambda *given: beams.append(given[2].beam) or sentences(*given))
    direct = seesay.evaluate("captions", toy_data, model=toy_model, device="cpu", beam=2, meteor=False)
    assert beams == [direct["settings"]["decoding"]["beam"]] == [2]

    names = (toy_data / "Flickr_8k.testImages.txt").read_text().split()
    seesay.save_results(app.caption_many([toy_data / "Images" / name for name in names], beam=2), tmp_path / "r.json")
    again = seesay.evaluate("captions", toy_data, results=tmp_path / "r.json", meteor=False)
    assert (again["split"], again["metrics"]) == ("test", pytest.approx(direct["metrics"]))


def test_a_detector_is_measured_without_the_later_parts_but_not_without_boxes(toy_model, toy_data, coco, tmp_path):
    model = shutil.copytree(toy_model, tmp_path / "model", ignore=shutil.ignore_patterns("aligner*", "captioner*"))
    metrics = seesay.evaluate("detector", toy_data, model=model, device="cpu")["metrics"]
    assert (metrics["boxes"], metrics["proposals"]) == (24, 19)
    assert metrics["recall@0.5"] > 80
    with pytest.raises(seesay.SeesayError, match="no boxes"):
        seesay.evaluate("detector", coco, model=model, device="cpu")


def test_a_proposal_finds_one_box_and_only_the_first_ones_count():
    left, right, most_of_right = (0, 0, 0.5, 1), (0.5, 0, 1, 1), (0.5, 0, 1, 0.62)
    labelled = [[left, right], [], [left, left], [right]]
    proposed = [[most_of_right, left], [left], [left, right], [left, left, right]]
    figures, finders = box_recall(labelled, proposed, limit=2)
    assert figures == pytest.approx({"recall@0.5": 60, "recall@0.75": 40, "average_recall": (3 * 60 + 7 * 40) / 10})
    assert finders == [[left, most_of_right], [], [None, left], [None]]
