"""The shortlist against exact search: on real photos, and on synthetic ones up to a million."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np

from bench.synthetic import Best, exact_best, fill, photo_number, random_mix
from bench.timing import peak_memory, print_table, run_command, seconds
from seesay.align.scoring import Query
from seesay.data.dataset import Dataset, objects_present
from seesay.data.formats import read_dataset
from seesay.detectors.cached import cached_regions
from seesay.detectors.regions import REGIONS, Regions
from seesay.encoder.cached import sentence_vectors
from seesay.model import Model
from seesay.results import SearchResult
from seesay.retrieval import segment
from seesay.retrieval.search import Library
from seesay.retrieval.store import INDEX_FILE, Store

_SMALL, _SYNTHETIC = 1_000, (100_000, 1_000_000)
_CAPTIONS_A_SET = 50
_DEPTH_FOR_OBJECTS = 100
_TIE = 1e-5

Queries = dict[str, list[Query]]


def run(data: Path, scratch: Path) -> None:
    model, flickr, coco = Model(device="cpu"), read_dataset(data / "flickr8k"), read_dataset(data / "coco")
    real = cached_regions(model.detector, flickr.test + coco.test + flickr.dev + coco.dev + flickr.train + coco.train)
    queries = held_out_queries(model, flickr, coco)
    small(model, real[:_SMALL], read(model, [example.captions[0] for example in flickr.test]), scratch / "small")
    all_real(model, real, queries, flickr, coco, scratch / "real")
    for size in _SYNTHETIC:
        mix, folder = random_mix(len(real), size), scratch / "synthetic"
        print(f"\nAdded and compressed photos up to {size:,} in {build(model, real, mix, folder):.0f} s", flush=True)
        best = {kind: exact_best(model.aligner, own, real, mix, folder) for kind, own in queries.items()}
        report(f"{size:,} synthetic photos", size, queries, best, folder)


def read(model: Model, texts: list[str]) -> list[Query]:
    return model.aligner.read(texts, sentence_vectors(model.encoder, texts))


def held_out_queries(model: Model, flickr: Dataset, coco: Dataset) -> Queries:
    captions = [example.captions[0] for each in (flickr, coco) for example in each.test[:_CAPTIONS_A_SET]]
    return {"sentences": read(model, captions), "object names": read(model, list(objects_present(coco.test)))}


def build(model: Model, real: Regions, mix: np.ndarray, folder: Path) -> float:
    """The seconds that the shortlist takes."""
    fill(folder, model.detector, real, mix)
    with closing(Store(folder, create=False)) as store:
        return seconds(partial(Library(store, model.detector).prepare, lambda: model.aligner))


def small(model: Model, photos: Regions, queries: list[Query], folder: Path) -> None:
    build(model, photos, _unmixed(photos), folder)
    best = _best(model.aligner.rate(queries, photos["codes"]).scores)
    with closing(Store(folder, create=False)) as store:
        search = partial(Library(store, model.detector).search, model.aligner, k=10, score="blend")
        search(queries[:1])
        results: list[SearchResult] = []
        taken = seconds(lambda: results.extend(search(queries)))
    first = np.mean([_numbers(result)[0] == next(iter(own)) for result, own in zip(results, best, strict=True)])
    cells = {
        "Share of exact search's first hit": f"{first:.1%}",
        "Share of exact search's top 10": _recall(results, best),
        f"A query, in a file of {len(queries):,}": f"{1000 * taken / len(queries):.1f} ms",
    }
    print_table([f"{len(photos):,} real photos", ""], cells.items())


def all_real(model: Model, real: Regions, queries: Queries, flickr: Dataset, coco: Dataset, folder: Path) -> None:
    build(model, real, _unmixed(real), folder)
    rate = partial(model.aligner.blend.rate, codes=real["codes"], traits=model.aligner.traits(real["codes"]))
    scores = {kind: rate(own).scores for kind, own in queries.items()}
    best, names = {kind: _best(own) for kind, own in scores.items()}, queries["object names"]
    report(f"{len(real):,} real photos", len(real), queries, best, folder)

    examples = flickr.test + coco.test + flickr.dev + coco.dev + flickr.train + coco.train
    from_coco = {example.path for example in coco.test + coco.dev + coco.train}
    labelled, present = np.array([example.path in from_coco for example in examples]), objects_present(examples)
    precision = partial(_mean_precision, labelled, np.array([present[name.text] for name in names]) & labelled)
    rows = [["Exact", "", "", precision(np.argsort(-scores["object names"])[:, :_DEPTH_FOR_OBJECTS].tolist())]]
    with closing(Store(folder, create=False)) as store:
        search = partial(Library(store, model.detector).search, model.aligner, score="blend", snippets=False)
        for title, share in {"Compressed": 1, "Scanning the share that a million get": len(real) / 1e6}.items():
            less = {name: share * getattr(segment, name) for name in ("PHOTOS_SCANNED", "BOXES_SCANNED")}
            with mock.patch.multiple(segment, **less):
                recalls = [_recall(search(own, 10), best[kind]) for kind, own in queries.items()]
                rows.append([title, *recalls, precision(list(map(_numbers, search(names, _DEPTH_FOR_OBJECTS))))])
    print_table(["", *(f"Top 10, {kind}" for kind in queries), f"Object mAP at {_DEPTH_FOR_OBJECTS}"], rows)


def report(title: str, size: int, queries: Queries, best: dict[str, Best], folder: Path) -> None:
    """Twice, in fresh processes. The first time the system has cached the shortlist but none of the records."""
    command = [sys.executable, "-m", "seesay", "search", "a dog on a beach", "--device", "cpu", "--index", folder]
    for file in folder.glob("shortlist-*"):
        file.read_bytes()
    with (folder / INDEX_FILE).open("rb") as records:
        os.fsync(records.fileno())
        os.posix_fadvise(records.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    columns = []
    for _ in range(2):
        once = "{:.1f} s, {:.0f} MB".format(*run_command(command))
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            columns.append(fresh.submit(_one_at_a_time, queries, best, folder).result() | {"One search command": once})
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    rows.append(
        ["On disk, a photo", f"{sum(file.stat().st_size for file in folder.iterdir()) / size / 1000:.2f} KB", ""]
    )
    print_table([title, "Records on disk", "Records cached"], rows)


def _one_at_a_time(queries: Queries, best: dict[str, Best], folder: Path) -> dict[str, str]:
    """Each query is new to the process, and has snippets."""
    model, cells = Model(device="cpu"), {}
    with closing(Store(folder, create=False)) as store:
        search = partial(Library(store, model.detector).search, model.aligner, k=10, score="blend")
        search(model.aligner.read(["a dog on a beach"]))
        results: list[SearchResult] = []
        for kind, own in queries.items():
            times = [1000 * seconds(lambda query=query: results.extend(search([query]))) for query in own]  # type: ignore[misc]
            cells[f"Share of exact search's top 10, {kind}"] = _recall(results[-len(own) :], best[kind])
            cells[f"Median and 95th percentile, {kind}"] = "{:.0f} ms, {:.0f} ms".format(
                *np.percentile(times, [50, 95])
            )
    return cells | {"Peak memory, with the text encoder": f"{peak_memory():.0f} MB"}


def _unmixed(photos: Regions) -> np.ndarray:
    return np.arange(len(photos))[:, None].repeat(REGIONS, 1)


def _best(scores: np.ndarray) -> Best:
    return [{int(row): float(own[row]) for row in np.argsort(-own)[:10]} for own in scores]


def _numbers(result: SearchResult) -> list[int]:
    return [photo_number(hit.path) for hit in result.results]


def _recall(results: Sequence[SearchResult], best: Best) -> str:
    """Synthetic photos that share the deciding region tie, and exact search's choice among them is arbitrary."""
    pairs = list(zip(results, best, strict=True))
    as_good = np.mean([hit.score >= min(own.values()) - _TIE for result, own in pairs for hit in result.results])
    same = np.mean([number in own for result, own in pairs for number in _numbers(result)])
    return f"{same:.1%}" if same == as_good else f"{as_good:.1%} ({same:.1%} if ties are misses)"


def _mean_precision(labelled: np.ndarray, holds: np.ndarray, rankings: list[list[int]]) -> str:
    """Photos without labels compete for the places, and are then passed over."""
    precisions = []
    for relevant, ranking in zip(holds, rankings, strict=True):
        hits = relevant[[row for row in ranking if labelled[row]]]
        at_hits = hits.cumsum() / np.arange(1, len(hits) + 1) * hits
        precisions.append(at_hits.sum() / min(relevant.sum(), _DEPTH_FOR_OBJECTS))
    return f"{100 * np.mean(precisions):.2f}"
