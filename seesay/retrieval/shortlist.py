"""Narrowing a library to the photos worth scoring in full, by their whole-photo and region vectors and their traits.

Up to EXACT_PHOTOS are searched flat. More are searched in compressed segments, which are files beside the index.
The files are only a cache: photos that they lack are searched flat until there are enough for another.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from seesay.retrieval.array_file import ArrayFile, discard
from seesay.retrieval.estimate import Candidates, Probe
from seesay.retrieval.flat import FlatShelf
from seesay.retrieval.source import Source, marked

if TYPE_CHECKING:
    from seesay.retrieval.segments import Segments

EXACT_PHOTOS = 1200
_MOST_MERGED_BY_A_SEARCH = 8192
_TRAITS_WORTH_SAVING = 128
_TRAITS_FILE = "flat.traits"
_SECONDS_BETWEEN_LOOKS = 0.1


class Shortlist:
    """Masks such as `allowed` have a place for every id up to the newest. One thread may `prepare` while another
    searches."""

    def __init__(self, source: Source, gpu: bool) -> None:
        self._source, self._gpu = source, gpu
        self._flat: FlatShelf | None = None
        self._unsaved_traits = 0
        self._opened: Segments | None = None
        self._building, self._opening = threading.Lock(), threading.Lock()

    def prepare(self, present: np.ndarray, stop: threading.Event | None = None) -> None:
        """Bring the files up to date with the library's photos."""
        while not self._building.acquire(timeout=_SECONDS_BETWEEN_LOOKS):
            if stop and stop.is_set():
                return
        try:
            lacking = np.flatnonzero(present)
            if len(lacking) > EXACT_PHOTOS:
                from seesay.retrieval.segments import MOST_PHOTOS

                self._segments.update(present, EXACT_PHOTOS, MOST_PHOTOS, stop)
                lacking = self._segments.cover(present)[1]
            else:
                for file in self._source.files(".segment"):
                    discard(file)
            if not len(lacking):
                discard(self._source.path(_TRAITS_FILE))
        finally:
            self._building.release()

    def candidates(
        self, probes: Sequence[Probe], count: int, allowed: np.ndarray, present: Callable[[], np.ndarray]
    ) -> list[Candidates]:
        """For each probe, the `count` best allowed photos or a few more. Their traits are exact only if no more
        than EXACT_PHOTOS are allowed. `present` gives the photos that the files should cover."""
        if np.count_nonzero(allowed) <= EXACT_PHOTOS:
            return self._search_flat(probes, count, np.flatnonzero(allowed), len(allowed))
        from seesay.retrieval.segment import search_segments

        shares, lacking = self._segments.cover(allowed)
        if len(lacking) > EXACT_PHOTOS and self._building.acquire(blocking=False):
            try:
                self._segments.update(present(), EXACT_PHOTOS, _MOST_MERGED_BY_A_SEARCH)
            finally:
                self._building.release()
            shares, lacking = self._segments.cover(allowed)
        found = [search_segments(shares, probes, count, self._typical_scale)] if shares else []
        if len(lacking) > EXACT_PHOTOS:
            found.append(self._read_through(probes, count, lacking))
            count *= 2
        elif len(lacking):
            found.append(self._search_flat(probes, count, lacking, len(allowed)))
        return [Candidates.best_of(parts, count) for parts in zip(*found, strict=True)]

    def _search_flat(self, probes: Sequence[Probe], count: int, ids: np.ndarray, newest: int) -> list[Candidates]:
        wanted = np.zeros(newest, bool)
        wanted[ids] = True
        new = ids[np.isin(ids, self._flat.ids, invert=True)] if self._flat else ids
        if self._flat is None or len(self._flat.ids) + len(new) > min(2 * EXACT_PHOTOS, 4 * len(ids)):
            self._flat = FlatShelf(ids, *self._with_traits(ids), self._typical_scale, self._gpu)
        elif len(new):
            self._flat.add(new, *self._with_traits(new))
        if self._unsaved_traits >= _TRAITS_WORTH_SAVING:
            self._source.write(_TRAITS_FILE, {"ids": self._flat.ids, "traits": self._flat.traits})
            self._unsaved_traits = 0
        return self._flat.search(probes, count, marked(wanted, self._flat.ids))

    def _with_traits(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Codes and traits. Those of a whole shelf would take a search command as long as its text does."""
        codes, known = self._source.codes(ids), {}
        if saved := ArrayFile.open(self._source.path(_TRAITS_FILE)):
            known = dict(zip(saved.arrays["ids"].tolist(), saved.arrays["traits"], strict=True))
        if new := [row for row, id_ in enumerate(ids.tolist()) if id_ not in known]:
            known.update(zip(ids[new].tolist(), self._source.aligner.traits(codes[new]), strict=True))
            self._unsaved_traits += len(new)
        return codes, np.stack([known[id_] for id_ in ids.tolist()])

    def _read_through(self, probes: Sequence[Probe], count: int, ids: np.ndarray) -> list[Candidates]:
        """For photos that another thread is still compressing. Traits are most of that work, so all get typical
        ones until they are shortlisted."""
        aligner = self._source.aligner
        best: list[list[Candidates]] = []
        typical = aligner.traits(self._source.codes(ids[:: 1 + len(ids) // 32])).mean(0)
        for part in np.array_split(ids, 1 + len(ids) // EXACT_PHOTOS):
            traits = np.tile(typical, (len(part), 1))
            shelf = FlatShelf(part, self._source.codes(part), traits, self._typical_scale, gpu=False)
            found = [shelf.search(probes, count, np.ones(len(part), bool)), *best]
            best = [[Candidates.best_of(parts, count) for parts in zip(*found, strict=True)]]
        return [found._replace(traits=aligner.traits(self._source.codes(found.ids))) for found in best[0]]

    @property
    def _typical_scale(self) -> float:
        return self._source.aligner.blend.typical_scale

    @property
    def _segments(self) -> Segments:
        # Made late, so that a small library's search does not import FAISS.
        from seesay.retrieval.segments import Segments

        with self._opening:
            self._opened = self._opened or Segments(self._source)
            return self._opened
