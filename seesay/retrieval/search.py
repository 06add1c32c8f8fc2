"""Text to photo: a shortlist, then the full score on each photo in it."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import Query, Score
from seesay.detectors.detector import Detector
from seesay.detectors.regions import Regions
from seesay.errors import SeesayError
from seesay.results import Hit, SearchResult, Snippet
from seesay.retrieval.filters import EVERYTHING, Filter
from seesay.retrieval.selection import Selection
from seesay.retrieval.store import Store
from seesay.retrieval.terms import Terms
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from seesay.retrieval.shortlist import Shortlist

log = logging.getLogger(__name__)

_SCORE_ALL_UP_TO = 128
_MOST_PHOTOS_KEPT = 4096
_MOST_SELECTIONS_KEPT = 32
_MOST_LENGTHENING = 4
_PHOTOS_A_READ = 2048
_FEW_QUERIES = 32


def shortlist_length(k: int, score: Score) -> int:
    # One vector stands for the alignment score less well than for the encoder's.
    return (30 + 2 * k) * (4 if score == "alignment" else 1)


class Library:
    """The photos of an index, ready to search. It follows the index as that changes; searches take turns."""

    def __init__(self, store: Store, detector: Detector, folder: Path | None = None) -> None:
        """`folder` is for searches that bring no filter of their own."""
        self._store, self._detector, self._default = store, detector, Filter(folder)
        # Taken before a transaction begins, so that what is kept here never sees the index go back in time.
        self._turn = threading.Lock()
        self._selection = lru_cache(_MOST_SELECTIONS_KEPT)(partial(Selection, store))
        self._warn_once = cache(log.warning)
        self._shortlists: dict[str, Shortlist] = {}
        self._keys: dict[int, np.ndarray] = {}
        self._traits: dict[int, np.ndarray] = {}

    def search(
        self,
        aligner: Aligner,
        queries: Sequence[Query | Terms],
        k: int,
        score: Score,
        snippets: bool = True,
        wanted: Filter | None = None,
    ) -> list[SearchResult]:
        asked = [query if isinstance(query, Terms) else Terms(query) for query in queries]
        wanted, device = wanted or self._default, self._detector.encoder.device
        with self._turn, self._store.reading():
            encoded_by, allowed = self._best_covered(wanted)
            if not allowed.any():
                return [SearchResult(terms.text, []) for terms in asked]
            with small_products_on_one_thread(device) if len(asked) < _FEW_QUERIES else nullcontext():
                candidates = self._candidates(aligner, asked, k, score, encoded_by, allowed)
                pairs = zip(asked, candidates, strict=True)
                return [self._rank(aligner, terms, ids, k, score, snippets, wanted) for terms, ids in pairs]

    def prepare(self) -> None:
        """Compress a large library now, so that the first search does not have to."""
        with self._turn, self._store.reading():
            encoded_by, allowed = self._best_covered(EVERYTHING)
            if np.count_nonzero(allowed) > _SCORE_ALL_UP_TO:
                self._shortlist(encoded_by).prepare(allowed)

    def _candidates(
        self, aligner: Aligner, asked: list[Terms], k: int, score: Score, encoded_by: str, allowed: np.ndarray
    ) -> list[np.ndarray]:
        photos, length = int(np.count_nonzero(allowed)), shortlist_length(k, score)
        length *= min(_MOST_LENGTHENING, max(terms.count for terms in asked))
        if photos <= max(length, _SCORE_ALL_UP_TO):
            return [np.flatnonzero(allowed)] * len(asked)
        from seesay.retrieval.shortlist import EXACT_PHOTOS

        # The larger the library, the more photos crowd in just below the best.
        length *= min(_MOST_LENGTHENING, math.ceil(photos / EXACT_PHOTOS))
        vectors = np.stack([terms.one_vector(aligner.blend, score) for terms in asked])
        vectors = vectors[:, : self._detector.encoder.width]
        return self._shortlist(encoded_by).candidates(vectors, min(length, photos), allowed)

    def _shortlist(self, encoded_by: str) -> Shortlist:
        from seesay.retrieval.shortlist import Shortlist

        store, name = self._store, self._store.shortlist_name(encoded_by)
        if name not in self._shortlists:
            self._shortlists = {
                name: Shortlist(
                    lambda: np.flatnonzero(self._selection(encoded_by, EVERYTHING).allowed()),
                    lambda ids: store.regions(ids, self._detector.record)["codes"],
                    store.folder / f"{name}.npz",
                    gpu=self._detector.encoder.device.startswith("cuda"),
                )
            }
        return self._shortlists[name]

    def _rank(
        self, aligner: Aligner, terms: Terms, ids: np.ndarray, k: int, score: Score, snippets: bool, wanted: Filter
    ) -> SearchResult:
        read = partial(self._store.regions, record=self._detector.record)
        rated = []
        for part in _parts(ids):
            codes = read(part)["codes"]
            rated.append(terms.rate(aligner.blend, codes, _kept(self._traits, aligner.traits, part, codes), score))
        scores, weak = map(np.concatenate, zip(*rated, strict=True))
        hits: list[Hit] = []
        for rows in _parts(np.argsort(-scores, kind="stable")[:k]):
            found = self._snippets(aligner, terms, ids[rows], read(ids[rows])) if snippets else [[] for _ in rows]
            hits += (
                Hit(path, float(scores[row]), bool(weak[row]), found[rank])
                for rank, row in enumerate(rows)
                for path in self._store.paths_of(int(ids[row]), wanted)
            )
        return SearchResult(terms.text, sorted(hits, key=lambda hit: (-hit.score, hit.path))[:k])

    def _snippets(self, aligner: Aligner, terms: Terms, ids: np.ndarray, photos: Regions) -> list[list[Snippet]]:
        found: list[list[Snippet]] = [[] for _ in photos]
        if terms.query:
            found = aligner.snippets(terms.query, photos, _kept(self._keys, aligner.keys, ids, photos))
        if terms.example:
            for snippets, photo in zip(found, photos, strict=True):
                snippets.append(terms.example.snippet(photo, len(terms.text)))
        return found

    def _best_covered(self, wanted: Filter) -> tuple[str, np.ndarray]:
        """One detector's regions, never a mix: this model's, or an earlier one's on the same encoder while that
        covers more photos."""
        stored, own, encoder = self._store.detectors(), self._detector.fingerprint, self._detector.encoder.fingerprint
        usable = [own, *(detector for detector in stored if stored[detector] == encoder)]
        allowed = {detector: self._selection(detector, wanted).allowed() for detector in usable}
        chosen = max(allowed, key=lambda detector: int(np.count_nonzero(allowed[detector])))
        if chosen != own:
            self._warn_once(
                "These photos were indexed with another detector; run seesay index FOLDER for the best results."
            )
        if not allowed[chosen].any() and any(self._selection(other, wanted).allowed().any() for other in stored):
            raise SeesayError(
                f"the index in {self._store.folder} was made with another encoder; "
                "run seesay index FOLDER with this model"
            )
        return chosen, allowed[chosen]


def _kept(kept: dict[int, np.ndarray], compute: Callable, ids: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """What does not depend on the query is kept, since the same photos come up again as a search is refined."""
    if len(kept) > _MOST_PHOTOS_KEPT:
        kept.clear()
    if new := [row for row, id_ in enumerate(ids.tolist()) if id_ not in kept]:
        kept.update(zip(ids[new].tolist(), compute(photos[new]), strict=True))
    return np.stack([kept[id_] for id_ in ids.tolist()])


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    """So that memory stays bounded for any k."""
    return [rows[start : start + _PHOTOS_A_READ] for start in range(0, len(rows), _PHOTOS_A_READ)]
