import gzip
import json
import math
import os
import shutil
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.errors import SeesayError
from seesay.metrics import meteor
from seesay.metrics.captions import cider_per_photo, score_captions, tokenize_for_metrics

TOOLKIT_RESULTS = Path(__file__).resolve().parents[2] / "shared/data/caption_metrics"
WORDS = st.sampled_from(["Dog", "a", "don't", "n't", "it's", "'s", "St", "U.S", "cannot", "2.5", "T-shirt", ""])


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ('A man, "running"... Fast!', "a man running fast"),
        ("The dog's ball isn't the boys' ball.", "the dog 's ball is n't the boys ball"),
        ("They’re sure he can't and cannot", "they 're sure he ca n't and can not"),
        ("A red-and-white T-shirt - new -- here", "a red-and-white t-shirt new here"),
        ("At 5 o'clock, 6:40, 1,000 pay $2.50", "at 5 o'clock 6:40 1,000 pay $ 2.50"),
        ("A U.S. flag on Main St. (black/white)", "a u.s. flag on main st. -lrb- black/white -rrb-"),
        ("Un café\n", "un café"),
        ("沙滩上有3个男孩，“在”（海边）玩球。", "沙滩 上 有 3 个 男孩 在 海边 玩球"),
        ("。", ""),
    ],
)
def test_tokens_are_the_penn_treebanks(text, tokens):
    assert tokenize_for_metrics(text) == tokens
    assert tokenize_for_metrics(tokens) == tokens


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(WORDS, st.text(" .,-/'\"(&", max_size=2)).map("".join)).map(" ".join))
def test_tokenising_twice_changes_nothing(text):
    once = tokenize_for_metrics(text)
    assert tokenize_for_metrics(once) == once


def test_exact_captions_get_full_marks_in_silence(capsys):
    scores = score_captions(
        ["A dog runs fast.", "two cats sleep here"], [["a dog runs fast"], ["Two cats sleep here ."]]
    )
    full_marks = {"bleu_1": 100, "bleu_2": 100, "bleu_3": 100, "bleu_4": 100, "rouge_l": 100, "cider_d": 1000}
    assert scores == pytest.approx(full_marks)
    assert capsys.readouterr().out == ""


def test_one_wrong_word_in_five():
    scores = score_captions(["a dog runs very fast"], [["a dog runs very slowly"]])
    assert scores["bleu_1"] == pytest.approx(80)
    assert scores["bleu_4"] == pytest.approx(100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** (1 / 4))
    assert scores["rouge_l"] == pytest.approx(80)


def test_chinese_is_scored_by_word_however_it_was_spaced():
    for reference in ("一个女人在海边看书。", "一个 女人 在 海边 看书", "一 个 女 人 在 海 边 看 书"):
        assert score_captions(["一个男人在海边看书。"], [[reference]])["bleu_1"] == pytest.approx(80)


def test_short_captions_pay_the_brevity_penalty():
    assert score_captions(["a dog"], [["a dog runs fast"]])["bleu_1"] == pytest.approx(100 / math.e)


def test_cider_averages_the_cosines_of_four_ngram_orders():
    scores = cider_per_photo(["red dog", "blue fish", ""], [["red dog"], ["blue cat"], ["green frog"]])
    assert scores == pytest.approx([1000 * (1 + 1) / 4, 1000 * 0.5 / 4, 0])


@pytest.mark.parametrize(("candidates", "references"), [([], []), (["a"], []), (["a"], [[]]), (["a"], [["."]])])
def test_nothing_to_compare_is_refused(candidates, references):
    with pytest.raises(SeesayError):
        score_captions(candidates, references)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_meteor_takes_any_number_of_references_and_an_empty_caption(tmp_path, monkeypatch):
    # The jar looks for its paraphrases beside itself, and the real ones take ten seconds to load.
    monkeypatch.setattr(meteor, "_JAR", Path(shutil.copy(meteor._JAR, tmp_path)))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/paraphrase-en.gz").write_bytes(gzip.compress(b""))
    score = meteor.meteor_score(["", "Dog, café!", "frog"], [["cat"], ["fish", "dog café"], ["frog"]])
    precision, recall, alpha = 1, 3 / 4, 0.85
    assert score == pytest.approx(100 * precision * recall / (alpha * precision + (1 - alpha) * recall))


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for Java is a shell script")
@pytest.mark.parametrize(
    ("script", "reference", "cause"),
    [
        (None, "a dog", "needs Java"),
        ("echo No runtime present >&2; exit 1", "a dog", "No runtime present"),
        ("exit 0", "a dog", "gave no score"),
        ("exec /bin/sleep 60", "a dog", "gave no answer"),
        ("echo Final score: 0.5", "一只狗", "English"),
    ],
)
def test_meteor_is_left_out_with_its_cause(tmp_path, monkeypatch, caplog, script, reference, cause):
    if script:
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    if cause == "gave no answer":
        monkeypatch.setattr(meteor, "_SECONDS_TO_START", 0.1)
    caplog.set_level("INFO", "seesay")
    before = psutil.Process().children()
    assert meteor.meteor_score(["a dog"], [[reference]]) is None
    assert cause in caplog.text
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.skipif(not TOOLKIT_RESULTS.is_dir(), reason="needs the COCO toolkit's example results")
def test_the_toolkits_published_scores_are_reproduced(monkeypatch):
    photos, overall, per_photo = (
        json.loads((TOOLKIT_RESULTS / name).read_bytes())
        for name in (
            "fakecap_tokenized_refs.json",
            "captions_val2014_fakecap_eval.json",
            "captions_val2014_fakecap_evalImgs.json",
        )
    )
    published = {entry["image_id"]: entry for entry in per_photo}
    keys = {f"bleu_{order}": f"Bleu_{order}" for order in range(1, 5)} | {"rouge_l": "ROUGE_L"}
    rounding = 0.051

    candidates, references = [photo["test"] for photo in photos], [photo["refs"] for photo in photos]
    expected = {ours: 100 * overall[theirs] for ours, theirs in (keys | {"cider_d": "CIDEr"}).items()}
    assert score_captions(candidates, references) == pytest.approx(expected, abs=rounding)

    # The toolkit left a stop on one reference's last word. Tokenising again would move two photos' scores.
    texts = [*candidates, *(text for texts in references for text in texts)]
    assert [text.split()[-1] for text in texts if tokenize_for_metrics(text) != text] == ["bat."]
    monkeypatch.setattr("seesay.metrics.captions.tokenize_for_metrics", str)
    assert cider_per_photo(candidates, references) == pytest.approx(
        [100 * published[photo["image_id"]]["CIDEr"] for photo in photos], abs=rounding
    )
    for photo in photos:
        scores = score_captions([photo["test"]], [photo["refs"]])
        expected = [100 * published[photo["image_id"]][theirs] for theirs in keys.values()]
        assert [scores[ours] for ours in keys] == pytest.approx(expected, abs=rounding)
