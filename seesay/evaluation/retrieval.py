"""Finding each caption's photo, and each photo's captions, with `search`'s and `match`'s own code."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from seesay.align.scoring import SCORES, Query, Score
from seesay.data.dataset import Example
from seesay.data.folders import PhotoFile
from seesay.detectors.regions import Regions
from seesay.encoder.cached import sentence_vectors
from seesay.evaluation.outcome import Outcome, worst_and_best
from seesay.export.cards import Case
from seesay.metrics.ranking import recalls
from seesay.model import Model
from seesay.progress import progress_bar
from seesay.retrieval.match import SentenceIndex
from seesay.retrieval.search import Library
from seesay.retrieval.store import Store

_DEEPEST_RANK = 10
_DEEPEST_IN_A_REPORT = 100
_QUERIES_A_BATCH = 256

_Ranking = dict[int, float]
"""Photos' numbers and scores, best first."""


def measure_retrieval(model: Model, examples: Sequence[Example], photos: Regions) -> Outcome:
    queries, owners = caption_queries(model, examples)
    scores = [score for score in SCORES if score != "photo" or model.encoder.reads_text]
    found = {score: _search(model, photos, queries, score, _DEEPEST_RANK) for score in scores}
    metrics = {
        "text_to_photo": {score: recalls(_ranks(owners, found[score])) for score in scores},
        "photo_to_text": {score: recalls(sentence_ranks(model, photos, queries, owners, score)) for score in scores},
    }

    def cases() -> dict[str, list[Case]]:
        rankings = dict(enumerate(found[scores[0]]))
        if missed := [at for at, ranking in rankings.items() if owners[at] not in ranking]:
            deeper = _search(model, photos, [queries[at] for at in missed], scores[0], _DEEPEST_IN_A_REPORT)
            rankings.update(zip(missed, deeper, strict=True))
        merits = list(map(_merit, owners, rankings.values()))
        return worst_and_best(merits, lambda at: _case(examples, queries[at].text, owners[at], list(rankings[at])))

    return Outcome(metrics, cases)


def caption_queries(model: Model, examples: Sequence[Example]) -> tuple[list[Query], np.ndarray]:
    """Every caption, and the number of its photo."""
    captions = [caption for example in examples for caption in example.captions]
    owners = np.repeat(np.arange(len(examples)), [len(example.captions) for example in examples])
    return model.aligner.read(captions, sentence_vectors(model.encoder, captions)), owners


def photo_ranks(
    model: Model, photos: Regions, queries: Sequence[Query], owners: np.ndarray, score: Score
) -> np.ndarray:
    """Where `search` puts each query's own photo in an index of these photos; 11 if not in the first 10."""
    return _ranks(owners, _search(model, photos, queries, score, _DEEPEST_RANK))


def sentence_ranks(
    model: Model, photos: Regions, queries: Sequence[Query], owners: np.ndarray, score: Score
) -> np.ndarray:
    index = SentenceIndex(queries, model.aligner.blend, score)
    best = index.best_for_each(photos["codes"], model.aligner.traits(photos["codes"]), _DEEPEST_RANK)
    rankings = ([owners[row] for row, _ in ranking] for ranking in best)
    return np.array([_rank(photo, ranking) for photo, ranking in enumerate(rankings)])


def _search(model: Model, photos: Regions, queries: Sequence[Query], score: Score, depth: int) -> list[_Ranking]:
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
        return [
            {int(hit.path): hit.score for hit in result.results}
            for batch in progress_bar(f"Searching by the {score} score", batches)
            for result in library.search(model.aligner, batch, depth, score, snippets=False)
        ]


def _rank(wanted: int, ranking: list[int], depth: int = _DEEPEST_RANK) -> int:
    return ranking.index(wanted) + 1 if wanted in ranking else depth + 1


def _ranks(owners: np.ndarray, found: Sequence[_Ranking]) -> np.ndarray:
    return np.array([_rank(owner, list(ranking)) for owner, ranking in zip(owners, found, strict=True)])


def _merit(wanted: int, ranking: _Ranking) -> tuple[int, float]:
    """Among equal ranks, the lead of the first photo over the second: good if it is the wanted one, and else bad."""
    rank, top_two = _rank(wanted, list(ranking), _DEEPEST_IN_A_REPORT), list(ranking.values())[:2]
    lead = top_two[0] - top_two[-1]
    return -rank, lead if rank == 1 else -lead


def _case(examples: Sequence[Example], query: str, wanted: int, ranking: list[int]) -> Case:
    verdict = f"rank {ranking.index(wanted) + 1}" if wanted in ranking else f"not in the first {len(ranking)}"
    first = examples[ranking[0]]
    notes = [f"First was {first.path.name}: {first.captions[0]}"] if ranking[0] != wanted else []
    return Case(examples[wanted].path, verdict, query, notes)
