"""Text to photo: a shortlist, then the full score on each photo in it."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import Query, Score
from seesay.detectors.detector import Detector
from seesay.detectors.regions import Regions
from seesay.errors import SeesayError
from seesay.results import Hit, SearchResult, Snippet
from seesay.retrieval.store import Store

if TYPE_CHECKING:
    from seesay.retrieval.shortlist import Shortlist

log = logging.getLogger(__name__)

_SCORE_ALL_UP_TO = 128
_MOST_KEYS_KEPT = 4096


def shortlist_length(k: int, score: Score) -> int:
    # One vector stands for the alignment score less well than for the encoder's.
    return (30 + 2 * k) * (4 if score == "alignment" else 1)


class Library:
    """The photos under a folder, or all, in one state of the index. Use it inside `store.reading()`."""

    def __init__(self, store: Store, detector: Detector, folder: Path | None) -> None:
        self.state, self.folder = store.state(), folder
        self._store, self._detector = store, detector
        self._encoded_by, self._ids = _best_covered(store, detector, folder)
        self._keys: dict[int, np.ndarray] = {}

    def search(
        self, aligner: Aligner, queries: Sequence[Query], k: int, score: Score, snippets: bool = True
    ) -> list[SearchResult]:
        if not len(self._ids):
            return [SearchResult(query.text, []) for query in queries]
        # The larger the library, the more photos crowd in just below the best.
        length = shortlist_length(k, score) * min(4, math.ceil(len(self._ids) / 1200))
        if len(self._ids) <= max(length, _SCORE_ALL_UP_TO):
            candidates = [self._ids] * len(queries)
        else:
            vectors = np.stack([aligner.blend.one_vector(query, score) for query in queries])
            candidates = self._shortlist.candidates(vectors, length)
        return [self._rank(aligner, *pair, k, score, snippets) for pair in zip(queries, candidates, strict=True)]

    def prepare(self) -> None:
        """Compress a large library now, so that the first search does not have to."""
        if len(self._ids) > _SCORE_ALL_UP_TO:
            self._shortlist  # noqa: B018

    @cached_property
    def _shortlist(self) -> Shortlist:
        from seesay.retrieval.shortlist import Shortlist

        store = self._store
        return Shortlist(
            self._ids,
            lambda: store.region_ids(self._encoded_by, None) if self.folder else self._ids,
            lambda ids: store.regions(ids, self._detector.record)["codes"],
            store.folder / f"shortlist-{store.identity()}-{self._encoded_by}.npz",
            gpu=self._detector.encoder.device.startswith("cuda"),
        )

    def _rank(
        self, aligner: Aligner, query: Query, ids: np.ndarray, k: int, score: Score, snippets: bool
    ) -> SearchResult:
        photos = self._store.regions(ids, self._detector.record)
        (scores,), (weak,) = aligner.blend.rate([query], photos["codes"], score)
        best = np.argsort(-scores, kind="stable")[:k]
        found: list[list[Snippet]] = [[] for _ in best]
        if snippets:
            found = aligner.snippets(query, photos[best], self._keys_of(aligner, ids[best].tolist(), photos[best]))
        hits = [
            Hit(path, float(scores[row]), bool(weak[row]), found[rank])
            for rank, row in enumerate(best)
            for path in self._store.paths_of(int(ids[row]), self.folder)
        ]
        return SearchResult(query.text, sorted(hits, key=lambda hit: (-hit.score, hit.path))[:k])

    def _keys_of(self, aligner: Aligner, ids: list[int], photos: Regions) -> np.ndarray:
        """A photo's keys do not depend on the query, and the same photos come up again as a search is refined."""
        if len(self._keys) > _MOST_KEYS_KEPT:
            self._keys.clear()
        if new := [row for row, id_ in enumerate(ids) if id_ not in self._keys]:
            self._keys.update(zip((ids[row] for row in new), aligner.keys(photos[new]), strict=True))
        return np.stack([self._keys[id_] for id_ in ids])


def _best_covered(store: Store, detector: Detector, folder: Path | None) -> tuple[str, np.ndarray]:
    """One detector's regions, never a mix: this model's, or an earlier one's on the same encoder while that
    covers more photos."""
    stored = store.detectors()
    usable = [detector.fingerprint] + [d for d, encoder in stored.items() if encoder == detector.encoder.fingerprint]
    ids = {fingerprint: store.region_ids(fingerprint, folder) for fingerprint in dict.fromkeys(usable)}
    chosen = max(ids, key=lambda fingerprint: len(ids[fingerprint]))
    if chosen != detector.fingerprint:
        log.warning("These photos were indexed with another detector; run seesay index FOLDER for the best results.")
    if not len(ids[chosen]) and any(len(store.region_ids(other, folder)) for other in stored):
        raise SeesayError(
            f"the index in {store.folder} was made with another encoder; run seesay index FOLDER with this model"
        )
    return chosen, ids[chosen]
