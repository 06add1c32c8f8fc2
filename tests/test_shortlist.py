import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import pytest

import seesay
from seesay.align.aligner import Aligner
from seesay.align.scoring import Blend, Weights
from seesay.retrieval import array_file, segment, segments, shortlist
from seesay.retrieval.array_file import ArrayFile
from seesay.retrieval.inverted import Lists, ListWriter
from seesay.retrieval.match import SentenceIndex
from seesay.retrieval.search import Library
from seesay.retrieval.store import Store
from seesay.retrieval.terms import Example, Terms
from tests.libraries import fill_with_noise
from tests.test_align import random_query, random_traits

CODES = np.random.default_rng(0).integers(-60, 60, (2, 20, 64), np.int8)
TEXTS = ["red", "blue", "a green block"]


@pytest.fixture
def compressed(monkeypatch):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", 50)


@pytest.fixture
def open_library(app):
    """Each is as another process's."""
    with closing(Store(app.index_folder, create=True)) as store:
        yield lambda: Library(store, app.model.detector)


def files(app):
    return {file: file.stat().st_ino for file in app.index_folder.glob("shortlist-*.segment")}


def sizes(app):
    return sorted(len(ArrayFile.open(file).arrays["ids"]) for file in files(app))


def prepare(app, library, stop=None):
    library.prepare(lambda: app.model.aligner, stop)


def assert_exact(app, library, records, terms=None, score="blend", aligner=None):
    aligner = aligner or app.model.aligner
    terms, codes = terms or list(map(Terms, aligner.read(TEXTS))), records["codes"]
    for asked, result in zip(terms, library.search(aligner, terms, 3, score), strict=True):
        plain, _ = asked.rate(aligner.blend, codes, aligner.traits(codes), score)
        assert [hit.score for hit in result.results] == pytest.approx(np.sort(plain)[:-4:-1], abs=1e-5)


@pytest.mark.parametrize("exact_photos", [50, 1200])
def test_a_shortlist_finds_what_scoring_every_photo_does(app, open_library, tmp_path, monkeypatch, exact_photos):
    monkeypatch.setattr(shortlist, "EXACT_PHOTOS", exact_photos)
    monkeypatch.setattr(segments, "MOST_PHOTOS", 600)
    records, library = fill_with_noise(app, tmp_path, 1100), open_library()
    red, blue = app.model.aligner.read(["red", "blue"])
    whole, box = Example.of(records[7], 0), Example.of(records[900], 17)
    for score in ("blend", "photo"):
        assert_exact(app, library, records, [Terms(red), Terms(None, whole), Terms(None, box)], score)
    assert_exact(app, library, records, [Terms(red)], "alignment")
    assert_exact(app, library, records, [Terms(red, box), Terms(red, minus=(blue,))])
    assert sizes(app) == ([550, 550] if exact_photos == 50 else [])


def test_a_small_library_keeps_its_traits_for_the_next_process(app, open_library, tmp_path, monkeypatch):
    fill_with_noise(app, tmp_path, 200)
    first = app.search("red")
    monkeypatch.setattr(Aligner, "traits", None)
    assert open_library().search(app.model.aligner, app.model.aligner.read(["red"]), 10, "blend") == [first]


def test_inverted_lists_give_nearly_plain_products_and_read_only_what_they_probe(tmp_path):
    random = np.random.default_rng(0)
    rows = np.float32(3 + random.standard_normal((20, 32)).repeat(100, 0) + 0.3 * random.standard_normal((2000, 32)))
    writer, vector = ListWriter(rows, np.eye(32), 20), random.standard_normal(32, np.float32)
    writer.add(rows)
    lists = Lists(ArrayFile.write(tmp_path / "lists", writer.arrays("some", np.arange(2000))), "some")
    assert (rows @ vector).argmax() in lists.search(vector, 20, 0.2, None)[0]
    assert lists._unread.mean() > 0.5
    labels, products = lists.search(vector, 5000, 1, np.full(250, 0b01010101, np.uint8))
    assert sorted(labels) == list(range(0, 2000, 2))
    assert np.std(products - rows[labels] @ vector) < 0.2 * np.std(rows @ vector)


def test_k_is_filled_however_little_is_scanned(app, tmp_path, monkeypatch, compressed):
    for name, value in {"PHOTOS_SCANNED": 1, "BOXES_SCANNED": 1, "_PHOTOS_A_LIST": 40, "_BOXES_A_LIST": 40}.items():
        monkeypatch.setattr(segment, name, value)
    fill_with_noise(app, tmp_path, 1500)
    assert len({hit.path for hit in app.search("red", k=70, after="2020").results}) == 70


def test_new_photos_are_appended_and_segments_merge_once_outgrown(app, open_library, tmp_path, compressed):
    library, records = open_library(), fill_with_noise(app, tmp_path / "0", 400)
    prepare(app, library)
    first = files(app)
    for seed, (added, wanted) in enumerate([(10, [400]), (60, [70, 400]), (80, [150, 400]), (300, [850])], 1):
        records = np.concatenate([records, fill_with_noise(app, tmp_path / str(seed), added, seed)])
        prepare(app, library)
        assert sizes(app) == wanted
        assert (first.items() <= files(app).items()) == (400 in wanted)
        assert_exact(app, library, records, [Terms(None, Example.of(records[-1], 5))])


def test_removed_photos_leave_the_results_at_once_and_the_files_when_many(app, open_library, tmp_path, compressed):
    library, records = open_library(), fill_with_noise(app, tmp_path, 400)
    prepare(app, library)
    for left, wanted in [(390, [400]), (250, [250]), (20, [])]:
        with closing(Store(app.index_folder, create=False)) as store, store.writing():
            store.remove_photos(str(tmp_path / f"{number}.jpg") for number in range(left, 400))
        assert_exact(app, library, records[:left], [Terms(None, Example.of(records[left], 0))])
        prepare(app, library)
        assert sizes(app) == wanted


def overwrite_the_middle(file):
    with file.open("r+b") as stream:
        stream.seek(file.stat().st_size // 2)
        stream.write(b"\xff" * 4000)


@pytest.mark.parametrize(
    "harm", [Path.unlink, overwrite_the_middle, lambda file: os.truncate(file, 0), lambda file: os.truncate(file, 5000)]
)
def test_a_damaged_file_is_replaced_even_while_open(app, open_library, tmp_path, monkeypatch, compressed, harm):
    monkeypatch.setattr(array_file, "_ALWAYS_CHECKED_BYTES", 0)
    library, records = open_library(), fill_with_noise(app, tmp_path, 300)
    assert_exact(app, library, records)
    (file,) = files(app)
    harm(file)
    assert_exact(app, library, records)
    assert_exact(app, open_library(), records)
    assert (sizes(app), file.exists()) == ([300], False)


def test_a_sound_file_with_a_new_date_is_kept(tmp_path):
    ArrayFile.write(file := tmp_path / "copied", {"ids": np.arange(3)})
    written = file.stat().st_mtime_ns
    file.touch()
    assert ArrayFile.open(file).arrays["ids"].tolist() == [0, 1, 2]
    assert file.stat().st_mtime_ns == written


def test_a_full_disk_leaves_the_segment_in_memory_and_no_file(app, open_library, tmp_path, compressed):
    library, records = open_library(), fill_with_noise(app, tmp_path, 300)
    queries, limits = list(map(Terms, app.model.aligner.read(TEXTS))), resource.getrlimit(resource.RLIMIT_FSIZE)
    app.search("red", k=300)  # The networks are exported on first use.
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        assert_exact(app, library, records, queries)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(app.index_folder.glob("*.segment"))
    prepare(app, library)
    assert sizes(app) == [300]


def test_a_stopped_build_resumes_and_searches_go_on_during_one(app, open_library, tmp_path, monkeypatch, compressed):
    monkeypatch.setattr(segments, "MOST_PHOTOS", 300)
    library, records = open_library(), fill_with_noise(app, tmp_path, 600)
    halfway, stop, compress = threading.Event(), threading.Event(), segments.compress

    def wait_at_the_second(*arguments):
        if files(app) and not stop.is_set():
            halfway.set()
            assert stop.wait(60)
        return compress(*arguments)

    monkeypatch.setattr(segments, "compress", wait_at_the_second)
    with ThreadPoolExecutor() as threads:
        building = threads.submit(prepare, app, library, stop)
        try:
            assert halfway.wait(60)
            assert_exact(app, library, records, [Terms(None, Example.of(records[row], 3)) for row in (0, -1)])
        finally:
            stop.set()
        building.result()
    first = files(app)
    assert sizes(app) == [300]
    prepare(app, open_library())
    assert sizes(app) == [300, 300]
    assert first.items() < files(app).items()


def test_two_builders_leave_one_copy(app, open_library, tmp_path, compressed):
    records, libraries = fill_with_noise(app, tmp_path, 300), [open_library(), open_library()]
    app.search("red", k=300)
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda library: prepare(app, library), libraries))
    for library in libraries:
        assert_exact(app, library, records)
    prepare(app, libraries[0])
    assert sizes(app) == [300]


def test_a_new_aligner_replaces_the_files(app, open_library, tmp_path, compressed):
    library, records, part = open_library(), fill_with_noise(app, tmp_path, 300), app.model.aligner.part
    assert_exact(app, library, records)
    (old,) = files(app)
    other = Aligner(replace(part, config=part.config | {"beta": 9.5}), app.model.encoder)
    assert_exact(app, library, records, aligner=other)
    assert (sizes(app), old.exists()) == ([300], False)


def test_indexing_builds_what_is_missing_and_needs_no_aligner(app, photos, tmp_path, monkeypatch, compressed):
    def no_aligner(_):
        raise seesay.SeesayError("no aligner")

    fill_with_noise(app, tmp_path / "noise", 100)
    with monkeypatch.context() as patch:
        patch.setattr(type(app.model), "aligner", property(no_aligner))
        assert (app.index(photos).added, sizes(app)) == (3, [])
    assert (app.index(photos).added, sizes(app)) == (0, [103])


@pytest.mark.parametrize(("k", "searches_on_gpu"), [(10, 1), (100, 0)])
def test_faiss_on_a_gpu_gives_the_same_answers_and_large_k_stays_on_the_cpu(
    app, open_library, tmp_path, monkeypatch, k, searches_on_gpu
):
    asked = []

    class LikeAGpu:
        def __init__(self, index):
            self.index = index

        def search(self, vectors, k):
            asked.append(k)
            return self.index.search(vectors, k)

    fill_with_noise(app, tmp_path, 400)
    aligner, queries = app.model.aligner, app.model.aligner.read(TEXTS)
    on_cpu = open_library().search(aligner, queries, k, "blend", snippets=False)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_all_gpus", LikeAGpu)
    monkeypatch.setattr(app.model.encoder, "device", "cuda")
    assert open_library().search(aligner, queries, k, "blend", snippets=False) == on_cpu
    assert len(asked) == searches_on_gpu
    assert all(neighbours <= 2048 for neighbours in asked)


@pytest.mark.parametrize("score", ["blend", "alignment", "photo"])
def test_the_sentence_shortlist_finds_what_scoring_every_sentence_does(score):
    random = np.random.default_rng(2)
    queries = [random_query(random, 1 + n % 2, 64) for n in range(1500)]
    codes = CODES[:1] // 2 + CODES[1, 0] // 2  # A photo's regions resemble one another.
    blend, traits = Blend(*[Weights(0.3, 0.05, 1.0, 0.5)] * 2), random_traits(random, 1)
    wanted = np.argsort(-blend.rate(queries, codes, traits, score).scores[:, 0])[:3]
    (found,) = SentenceIndex(queries, blend, score).best_for_each(codes, traits, 3)
    assert [row for row, _ in found] == wanted.tolist()
