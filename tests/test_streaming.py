import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import seesay
from seesay.align import batches
from seesay.data.cache import FeatureCache
from tests.conftest import TOY_SETTINGS
from tests.test_recipes import PLAIN


def test_training_never_reads_all_the_records_at_once(toy_model, toy_data, tmp_path, monkeypatch):
    counts, read = [], FeatureCache.read

    def counted(cache, keys):
        counts.append(len(keys) * bool(cache.record.names))
        return read(cache, keys)

    monkeypatch.setattr(FeatureCache, "read", counted)
    monkeypatch.setattr("seesay.align.training._PHOTOS_TO_START_FROM", 40)
    monkeypatch.setattr("seesay.generate.training._PHOTOS_ALIGNED_AT_ONCE", 40)
    for recipe in ("aligner", "captioner"):
        settings = TOY_SETTINGS | {"epochs": 1, "word_vectors": "random"}
        seesay.train(recipe, toy_data, tmp_path, (), settings, toy_model if recipe == "aligner" else None, PLAIN)
    assert 0 < max(counts) < 96


def test_many_photos_are_ordered_a_pool_at_a_time(monkeypatch):
    monkeypatch.setattr(batches, "_MOST_IN_A_POOL", 64)
    random, asked = np.random.default_rng(0), []

    def vectors(rows):
        asked.append(len(rows))
        return rows[:, None] / 1.0

    order = batches.alike_order(256, vectors, 8, random)
    assert sorted(order) == list(range(256))
    assert asked == [64] * 4
    assert np.ptp(order.reshape(-1, 8), axis=1).mean() < 50


def test_two_fillers_of_one_cache_share_the_work(tmp_path, monkeypatch):
    monkeypatch.setenv("SEESAY_CACHE", str(tmp_path))
    texts, both_at_work = [str(number) for number in range(40)], threading.Barrier(2)

    def fill(_):
        cache, computed = FeatureCache("numbers", "x", np.dtype((np.int32, (1,)))), []

        def compute(batch):
            if not computed:
                both_at_work.wait(60)
            computed.extend(batch)
            return np.array([[int(text)] for text in batch])

        assert cache.read(cache.fill(texts, compute, batch_size=4))[:, 0].tolist() == list(range(40))
        return computed

    with ThreadPoolExecutor(2) as fillers:
        first, second = fillers.map(fill, range(2))
    assert sorted(first + second, key=int) == texts
