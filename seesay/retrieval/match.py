"""Photo to sentence: a shortlist, then the full score on each sentence in it."""

from collections.abc import Sequence

import numpy as np

from seesay.align.scoring import Blend, Query, Score
from seesay.retrieval.search import shortlist_length


class SentenceIndex:
    def __init__(self, queries: Sequence[Query], blend: Blend, score: Score) -> None:
        import faiss

        self._queries, self._blend, self._score = queries, blend, score
        vectors = np.stack([blend.one_vector(query, score) for query in queries])
        constants = np.array([blend.constant(query, score) for query in queries], np.float32)
        self._index = faiss.IndexFlatIP(vectors.shape[1] + 1)
        self._index.add(np.column_stack([vectors, constants]))

    def best(self, photo: np.void, k: int) -> list[tuple[int, float]]:
        """The numbers and scores of the best sentences, best first."""
        codes = photo["codes"]
        probes = np.column_stack([codes, np.ones(len(codes))]).astype(np.float32)
        length = min(shortlist_length(k, self._score), len(self._queries))
        by_photo, by_box = self._index.search(probes[:1], length)[1], self._index.search(probes[1:], 1 + length // 8)[1]
        rows = np.union1d(by_photo, by_box[by_box >= 0])
        queries = [self._queries[row] for row in rows]
        scores = self._blend.rate(queries, codes[None], self._score).scores[:, 0]
        return [(int(rows[at]), float(scores[at])) for at in np.argsort(-scores, kind="stable")[:k]]
