from functools import partial
from types import SimpleNamespace

import faiss
import numpy as np
import pytest

from seesay.align.scoring import Blend, Weights
from seesay.retrieval import shortlist
from seesay.retrieval.match import SentenceIndex
from seesay.retrieval.shortlist import Shortlist
from tests.test_align import random_query, random_traits

CODES = np.random.default_rng(0).integers(-60, 60, (600, 20, 64), np.int8)
EVERY = np.arange(len(CODES))
QUERIES = np.random.default_rng(1).standard_normal((5, 64), np.float32)


def make(wanted, folder, everything=EVERY, gpu=False):
    made = Shortlist(lambda: everything, CODES.__getitem__, folder / "shortlist.npz", gpu)
    return SimpleNamespace(candidates=partial(made.candidates, allowed=np.isin(EVERY, wanted)))


def plain_candidates(ids, query, count):
    scores = CODES[ids] @ query
    boxes = np.argsort(-scores[:, 1:].ravel())[: 3 * count] // 19
    return sorted({*ids[np.argsort(-scores[:, 0])[:count]], *ids[boxes]})


def test_a_small_library_s_shortlist_is_exact(tmp_path):
    for query, found in zip(QUERIES, make(EVERY[::2], tmp_path).candidates(QUERIES, 7), strict=True):
        assert found.tolist() == plain_candidates(EVERY[::2], query, 7)


@pytest.mark.parametrize("wanted", [EVERY, EVERY[::5]])
def test_the_compressed_form_finds_a_photo_by_one_region_and_keeps_to_the_filter(tmp_path, monkeypatch, wanted):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", 50)
    targets = wanted[[3, 40, 99]]
    for target, found in zip(
        targets, make(wanted, tmp_path).candidates(CODES[targets, 17].astype("f"), 9), strict=True
    ):
        assert target in found
        assert set(found) <= set(wanted)
        assert 9 <= len(found) <= 36


def test_a_few_new_photos_are_found_without_rewriting_the_file_and_a_damaged_file_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", 50)
    make(EVERY[:590], tmp_path, EVERY[:590]).candidates(QUERIES, 1)
    file = tmp_path / "shortlist.npz"
    written = file.read_bytes()
    newest = CODES[599:, 5].astype("f")
    assert 599 in make(EVERY, tmp_path).candidates(newest, 3)[0]
    assert file.read_bytes() == written
    file.write_bytes(written[:1000])
    assert 599 in make(EVERY, tmp_path).candidates(newest, 3)[0]


@pytest.mark.parametrize(("count", "searches_on_gpu"), [(10, 2), (700, 1)])
def test_faiss_on_a_gpu_gives_the_same_answers_and_large_k_stays_on_the_cpu(
    tmp_path, monkeypatch, count, searches_on_gpu
):
    asked = []

    class LikeAGpu:
        def __init__(self, index):
            self.index = index

        def search(self, vectors, k):
            asked.append(k)
            return self.index.search(vectors, k)

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_all_gpus", LikeAGpu)
    for query, found in zip(QUERIES, make(EVERY, tmp_path, gpu=True).candidates(QUERIES, count), strict=True):
        assert found.tolist() == plain_candidates(EVERY, query, count)
    assert len(asked) == searches_on_gpu
    assert max(asked) <= 2048


@pytest.mark.parametrize("score", ["blend", "alignment", "photo"])
def test_the_sentence_shortlist_finds_what_scoring_every_sentence_does(score):
    random = np.random.default_rng(2)
    queries = [random_query(random, 1 + n % 2, 64) for n in range(1500)]
    codes = CODES[:1] // 2 + CODES[1, 0] // 2  # A photo's regions resemble one another.
    blend, traits = Blend(*[Weights(0.3, 0.05, 1.0, 0.5)] * 2), random_traits(random, 1)
    wanted = np.argsort(-blend.rate(queries, codes, traits, score).scores[:, 0])[:3]
    (found,) = SentenceIndex(queries, blend, score).best_for_each(codes, traits, 3)
    assert [row for row, _ in found] == wanted.tolist()
