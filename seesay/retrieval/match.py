"""Photo to sentence: a shortlist, then the full score on each sentence in it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from seesay.align.scoring import Blend, Query, Score, summaries
from seesay.detectors.regions import BOXES
from seesay.retrieval.search import shortlist_length

Ranking = list[tuple[int, float]]
"""The numbers and scores of the best sentences, best first."""

_SCORE_ALL_WITHIN = 4
"""Up to this many shortlists' worth of sentences, one product for all photos is quicker than one for each."""


class SentenceIndex:
    def __init__(self, queries: Sequence[Query], blend: Blend, score: Score, vectors: np.ndarray | None = None) -> None:
        """Given each query's `Blend.one_vector`, it takes from `queries` only those that it shortlists."""
        self._queries, self._blend, self._score, self._vectors = queries, blend, score, vectors

    def best_for_each(self, codes: np.ndarray, traits: np.ndarray, k: int) -> list[Ranking]:
        """`codes` is (photos, regions, width)."""
        length = shortlist_length(k, self._score)
        if len(self._queries) <= _SCORE_ALL_WITHIN * length:
            return self._rank(np.arange(len(self._queries)), codes, traits, k)
        wholes = summaries(codes, traits)
        boxes = np.repeat(wholes[:, None], BOXES, 1)
        boxes[..., : codes.shape[-1]] = codes[:, 1:]
        by_photo = self._index.search(wholes, length)[1]
        by_box = self._index.search(boxes.reshape(-1, wholes.shape[1]), 1 + length // 8)[1].reshape(len(codes), -1)
        shortlists = map(np.unique, np.hstack([by_photo, by_box]))
        return [self._rank(rows, codes[[at]], traits[[at]], k)[0] for at, rows in enumerate(shortlists)]

    def _rank(self, rows: np.ndarray, codes: np.ndarray, traits: np.ndarray, k: int) -> list[Ranking]:
        rating = self._blend.rate([self._queries[row] for row in rows.tolist()], codes, traits, self._score)
        return [
            [(int(rows[at]), float(scores[at])) for at in np.argsort(-scores, kind="stable")[:k]]
            for scores in rating.scores.T
        ]

    @cached_property
    def _index(self) -> Any:
        import faiss

        vectors, self._vectors = self._vectors, None
        if vectors is None:
            vectors = np.stack([self._blend.one_vector(query, self._score) for query in self._queries])
        index = faiss.IndexFlatIP(vectors.shape[1])
        index.add(vectors)
        return index
