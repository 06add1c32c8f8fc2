"""Text to photo: a shortlist, then the full score on each photo in it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import Query, Score
from seesay.detectors.detector import Detector
from seesay.detectors.regions import Regions
from seesay.errors import SeesayError
from seesay.results import Hit, SearchResult, Snippet
from seesay.retrieval import shortlist
from seesay.retrieval.estimate import Candidates
from seesay.retrieval.filters import EVERYTHING, Filter
from seesay.retrieval.narrowing import narrow
from seesay.retrieval.selection import Selection
from seesay.retrieval.shortlist import Shortlist
from seesay.retrieval.source import Source
from seesay.retrieval.store import Store
from seesay.retrieval.terms import Terms
from seesay.runtime.batches import in_slices
from seesay.runtime.threads import small_products_on_one_thread

log = logging.getLogger(__name__)

_SCORE_ALL_UP_TO = 128
_MOST_PHOTOS_KEPT = 4096
_MOST_SELECTIONS_KEPT = 32
_MOST_LENGTHENING = 4
_PHOTOS_A_READ = 2048
"""So that memory stays bounded for any k."""
_FEW_QUERIES = 32
_COMPRESSED_LENGTHENING = 8
_RESCORED_BEYOND_K = 2


def shortlist_length(k: int, score: Score) -> int:
    # One vector stands for the alignment score less well than for the encoder's.
    return (30 + 2 * k) * (4 if score == "alignment" else 1)


class _Found(NamedTuple):
    ids: np.ndarray
    traits: np.ndarray | None
    """None where they have yet to be worked out."""


class Library:
    """The photos of an index, ready to search. It follows the index as that changes; searches take turns."""

    def __init__(self, store: Store, detector: Detector) -> None:
        self._store, self._detector = store, detector
        # Taken before a transaction begins, so that what is kept here never sees the index go back in time.
        self._turn = threading.Lock()
        self._selection = lru_cache(_MOST_SELECTIONS_KEPT)(partial(Selection, store))
        self._warn_once = cache(log.warning)
        self._shortlists: dict[tuple[str, str], Shortlist] = {}
        # `prepare` takes no turn, so it has selections of its own.
        self._present = cache(partial(Selection, store, wanted=EVERYTHING))
        self._preparing, self._opening = threading.Lock(), threading.Lock()
        self._aligner = ""
        self._keys: dict[int, np.ndarray] = {}
        self._traits: dict[int, np.ndarray] = {}

    def search(
        self,
        aligner: Aligner,
        queries: Sequence[Query | Terms],
        k: int,
        score: Score,
        snippets: bool = True,
        wanted: Filter = EVERYTHING,
    ) -> list[SearchResult]:
        asked = [query if isinstance(query, Terms) else Terms(query) for query in queries]
        device = self._detector.encoder.device
        with self._turn, self._store.reading():
            encoded_by, allowed = self._best_covered(wanted)
            if not allowed.any():
                return [SearchResult(terms.text, []) for terms in asked]
            if self._aligner != aligner.part.fingerprint:
                self._aligner, self._keys, self._traits = aligner.part.fingerprint, {}, {}
            with small_products_on_one_thread(device) if len(asked) < _FEW_QUERIES else nullcontext():
                candidates = self._candidates(aligner, asked, k, score, encoded_by, allowed)
            with small_products_on_one_thread(device):
                pairs = zip(asked, candidates, strict=True)
                return [self._rank(aligner, terms, found, k, score, snippets, wanted) for terms, found in pairs]

    def prepare(self, aligner: Callable[[], Aligner], stop: threading.Event | None = None) -> None:
        """Compress a large library now, so that the first search does not have to. Searches go on meanwhile."""
        with self._preparing, self._store.reading():
            encoded_by, present = self._most_covered(lambda detector: self._present(detector).allowed())
            has_files = any(self._store.folder.glob("shortlist-*.segment"))
            if np.count_nonzero(present) <= shortlist.EXACT_PHOTOS and not has_files:
                return
            try:
                own = self._shortlist(aligner(), encoded_by)
            except SeesayError:  # Indexing needs no aligner, and a search will say what is wrong with it.
                return
        own.prepare(present, stop)

    def _candidates(
        self, aligner: Aligner, asked: list[Terms], k: int, score: Score, encoded_by: str, allowed: np.ndarray
    ) -> Iterable[_Found]:
        photos = int(np.count_nonzero(allowed))
        is_flat = photos <= shortlist.EXACT_PHOTOS
        # The larger the library, the more photos crowd in just below the best.
        length = shortlist_length(k, score) * (1 if is_flat else _COMPRESSED_LENGTHENING)
        if is_flat and all(terms.count == 1 for terms in asked):
            length = length * 3 // 5
        length *= min(_MOST_LENGTHENING, max(terms.count for terms in asked))
        if photos <= max(length, _SCORE_ALL_UP_TO):
            return [_Found(np.flatnonzero(allowed), None)] * len(asked)
        probes = [terms.probe(aligner.blend, score) for terms in asked]
        present = self._selection(encoded_by, EVERYTHING).allowed
        found = self._shortlist(aligner, encoded_by).candidates(probes, length, allowed, present)
        if is_flat:
            return (_Found(each.ids, each.traits) for each in found)
        return (self._narrowed(aligner, *pair, k, score) for pair in zip(asked, found, strict=True))

    def _narrowed(self, aligner: Aligner, terms: Terms, found: Candidates, k: int, score: Score) -> _Found:
        """Compressed traits choose the best photos, but do not give their scores."""

        def rate(codes: np.ndarray, traits: np.ndarray) -> np.ndarray:
            return terms.rate(aligner.blend, codes, traits, score)[0]

        return _Found(narrow(found, k + _RESCORED_BEYOND_K, self._store, self._detector.record, rate), None)

    def _shortlist(self, aligner: Aligner, encoded_by: str) -> Shortlist:
        name = self._store.shortlist_name(encoded_by)
        with self._opening:
            if (key := (name, aligner.part.fingerprint)) not in self._shortlists:
                source = Source(self._store, encoded_by, self._detector.record, aligner, name)
                self._shortlists = {key: Shortlist(source, gpu=self._detector.encoder.device.startswith("cuda"))}
            return self._shortlists[key]

    def _rank(
        self, aligner: Aligner, terms: Terms, found: _Found, k: int, score: Score, snippets: bool, wanted: Filter
    ) -> SearchResult:
        ids, read, rated = found.ids, partial(self._store.regions, record=self._detector.record), []
        for rows in in_slices(np.arange(len(ids)), _PHOTOS_A_READ):
            codes = (photos := read(ids[rows]))["codes"]
            traits = (
                _kept(self._traits, aligner.traits, ids[rows], codes) if found.traits is None else found.traits[rows]
            )
            rated.append(terms.rate(aligner.blend, codes, traits, score))
        scores, weak = map(np.concatenate, zip(*rated, strict=True))
        hits: list[Hit] = []
        for rows in in_slices(np.lexsort((ids, -scores))[:k], _PHOTOS_A_READ):
            own = ids[rows]
            cut: list[list[Snippet]] = [[] for _ in rows]
            if snippets:
                cut = self._snippets(aligner, terms, own, photos[rows] if len(rated) == 1 else read(own))
            details = zip(scores[rows].tolist(), weak[rows].tolist(), cut, strict=True)
            by_id = dict(zip(own.tolist(), details, strict=True))
            hits += (Hit(path, *by_id[id_]) for id_, path in self._store.paths_of(own.tolist(), wanted))
        return SearchResult(terms.text, sorted(hits, key=lambda hit: (-hit.score, hit.path))[:k])

    def _snippets(self, aligner: Aligner, terms: Terms, ids: np.ndarray, photos: Regions) -> list[list[Snippet]]:
        found: list[list[Snippet]] = [[] for _ in photos]
        if terms.query:
            found = aligner.snippets(terms.query, photos, _kept(self._keys, aligner.keys, ids, photos))
        if terms.example:
            for snippets, photo in zip(found, photos, strict=True):
                snippets.append(terms.example.snippet(photo, len(terms.text)))
        return found

    def _most_covered(self, photos_of: Callable[[str], np.ndarray]) -> tuple[str, np.ndarray]:
        """One detector's regions, never a mix: this model's, or an earlier one's on the same encoder while that
        covers more photos."""
        stored, own, encoder = self._store.detectors(), self._detector.fingerprint, self._detector.encoder.fingerprint
        usable = dict.fromkeys([own, *(detector for detector in stored if stored[detector] == encoder)])
        return max(((each, photos_of(each)) for each in usable), key=lambda pair: int(np.count_nonzero(pair[1])))

    def _best_covered(self, wanted: Filter) -> tuple[str, np.ndarray]:
        chosen, allowed = self._most_covered(lambda detector: self._selection(detector, wanted).allowed())
        if chosen != self._detector.fingerprint:
            self._warn_once(
                "These photos were indexed with another detector; run seesay index FOLDER for the best results."
            )
        others = () if allowed.any() else self._store.detectors()
        if any(self._selection(other, wanted).allowed().any() for other in others):
            raise SeesayError(
                f"the index in {self._store.folder} was made with another encoder; "
                "run seesay index FOLDER with this model"
            )
        return chosen, allowed


def _kept(kept: dict[int, np.ndarray], compute: Callable, ids: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """What does not depend on the query is kept, since the same photos come up again as a search is refined."""
    if len(kept) > _MOST_PHOTOS_KEPT:
        kept.clear()
    if new := [row for row, id_ in enumerate(ids.tolist()) if id_ not in kept]:
        kept.update(zip(ids[new].tolist(), compute(photos[new]), strict=True))
    return np.stack([kept[id_] for id_ in ids.tolist()])
