"""`seesay eval`: a model's figures on a data set, through the code that answers users."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from seesay.align.grounding import ground
from seesay.align.scoring import SCORES, Query, Score
from seesay.data.dataset import SPLITS, Example
from seesay.data.folders import PhotoFile
from seesay.data.formats import read_dataset
from seesay.detectors.cached import cached_regions
from seesay.detectors.regions import Regions
from seesay.encoder.cached import sentence_vectors
from seesay.errors import SeesayError, UsageError
from seesay.locations import PathLike, as_path
from seesay.metrics.captions import score_captions
from seesay.metrics.ranking import recalls
from seesay.model import Model
from seesay.progress import progress_bar
from seesay.retrieval.match import SentenceIndex
from seesay.retrieval.search import Library
from seesay.retrieval.store import Store

_DEEPEST_RANK = 10
_QUERIES_A_BATCH = 256


def evaluate(
    task: str, data: PathLike, split: str | None = None, model: PathLike | None = None, device: str | None = None
) -> dict[str, Any]:
    """`task` is retrieval, captions or grounding. The figures are percentages, under "metrics"."""
    if task not in _TASKS:
        raise UsageError(f"unknown task {task!r}; choose from {', '.join(_TASKS)}")
    opened = Model(as_path(model) if model else None, device)
    last_part = opened.part("captioner" if task == "captions" else "aligner")
    dataset = read_dataset(as_path(data))
    split = split or next((name for name in reversed(SPLITS) if dataset.split(name)), "test")
    if not (examples := dataset.split(split)):
        raise SeesayError(f"{data} has no photos in its {split} split; choose another with --split")
    if task == "grounding" and not any(s.phrases for example in examples for s in example.grounded):
        raise SeesayError(f"{data} links no phrases to boxes; grounding needs Flickr30k Entities")
    settings = {
        "encoder": opened.encoder.name,
        "detector": opened.part("detector").config["kind"],
        "model": last_part.fingerprint,
        "device": opened.device,
        **{key: value for key, value in last_part.config.items() if key in ("blend", "beta", "decoding")},
    }
    metrics = _TASKS[task](opened, examples, cached_regions(opened.detector, examples))
    return {
        "task": task,
        "data": dataset.name,
        "split": split,
        "photos": len(examples),
        "settings": settings,
        "metrics": metrics,
    }


def caption_queries(model: Model, examples: Sequence[Example]) -> tuple[list[Query], np.ndarray]:
    """Every caption, and the number of its photo."""
    captions = [caption for example in examples for caption in example.captions]
    owners = np.repeat(np.arange(len(examples)), [len(example.captions) for example in examples])
    return model.aligner.read(captions, sentence_vectors(model.encoder, captions)), owners


def photo_ranks(
    model: Model, photos: Regions, queries: Sequence[Query], owners: np.ndarray, score: Score
) -> np.ndarray:
    """Where `search` puts each query's own photo in an index of these photos; 11 if not in the first 10."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(Path(folder), create=True)) as store,
        store.writing(),
    ):
        for row, photo in enumerate(photos):
            store.put_regions(b"%d" % row, model.detector.fingerprint, model.encoder.fingerprint, photo)
            store.put_photo(PhotoFile(str(row), 0, 0), b"%d" % row)
        library = Library(store, model.detector)
        batches = [queries[at : at + _QUERIES_A_BATCH] for at in range(0, len(queries), _QUERIES_A_BATCH)]
        found = [
            [int(hit.path) for hit in result.results]
            for batch in progress_bar(f"Searching by the {score} score", batches)
            for result in library.search(model.aligner, batch, _DEEPEST_RANK, score, snippets=False)
        ]
    return np.array([_rank(owner, ranking) for owner, ranking in zip(owners, found, strict=True)])


def sentence_ranks(
    model: Model, photos: Regions, queries: Sequence[Query], owners: np.ndarray, score: Score
) -> np.ndarray:
    index = SentenceIndex(queries, model.aligner.blend, score)
    best = index.best_for_each(photos["codes"], model.aligner.traits(photos["codes"]), _DEEPEST_RANK)
    rankings = ([owners[row] for row, _ in ranking] for ranking in best)
    return np.array([_rank(photo, ranking) for photo, ranking in enumerate(rankings)])


def _rank(wanted: int, ranking: list[int]) -> int:
    return ranking.index(wanted) + 1 if wanted in ranking else _DEEPEST_RANK + 1


def _retrieval(model: Model, examples: Sequence[Example], photos: Regions) -> dict[str, Any]:
    queries, owners = caption_queries(model, examples)
    scores = [score for score in SCORES if score != "photo" or model.encoder.reads_text]
    return {
        direction: {score: recalls(ranks(model, photos, queries, owners, score)) for score in scores}
        for direction, ranks in (("text_to_photo", photo_ranks), ("photo_to_text", sentence_ranks))
    }


def _captions(model: Model, examples: Sequence[Example], photos: Regions) -> dict[str, Any]:
    written = model.captioner.caption_photos(photos)
    distinct = 100 * len(set(written)) / len(written)
    return {**score_captions(written, [example.captions for example in examples]), "distinct": distinct}


def _grounding(model: Model, examples: Sequence[Example], photos: Regions) -> dict[str, Any]:
    (outcome,) = ground(model.aligner, examples, photos, [model.aligner.beta])
    return {
        "accuracy": 100 * float(outcome.correct.mean()),
        "top_box_accuracy": 100 * float(outcome.top_box_correct.mean()),
        "best_box_accuracy": 100 * float(outcome.any_box_correct.mean()),
        "phrases_in_one_piece": 100 * float(outcome.in_one_piece.mean()),
        "words_a_snippet": float(outcome.snippet_words.mean()),
        "phrases": len(outcome.correct),
    }


_TASKS: dict[str, Callable[[Model, Sequence[Example], Regions], dict[str, Any]]] = {
    "retrieval": _retrieval,
    "captions": _captions,
    "grounding": _grounding,
}
