"""A library's segment files: which to search, and which to write or merge. Any process may add or remove one."""

import math
import threading
import time
import uuid
from collections.abc import Callable
from functools import cached_property

import numpy as np

from seesay.progress import progress_bar
from seesay.retrieval.array_file import ArrayFile, discard
from seesay.retrieval.segment import Segment, compress, likely_queries
from seesay.retrieval.source import Source, marked

MOST_PHOTOS = 1 << 17
_LEAST_SHARE_IN_USE = 0.8

Cover = tuple[dict[Segment, np.ndarray], np.ndarray]
"""Which of its photos each segment answers for, and the ids that none has."""


class _StoppedError(Exception):
    pass


class Segments:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._open: list[Segment] = []
        self._opening = threading.RLock()
        self._last_cover: tuple[np.ndarray, list[Segment], Cover] | None = None

    def cover(self, wanted: np.ndarray) -> Cover:
        """A segment whose file has gone, or could not be written, serves until others replace it."""
        with self._opening:
            files = set(self._source.files(".segment"))
            segments = [segment for segment in self._open if segment.file.is_intact()]
            opened = map(ArrayFile.open, files - {segment.file.path for segment in segments})
            segments += [Segment(file) for file in opened if file]
            segments.sort(key=lambda segment: (segment.file.path in files, str(segment.file.path)), reverse=True)
            if not (self._last_cover and self._last_cover[0] is wanted and self._last_cover[1] == segments):
                self._last_cover = wanted, segments, _cover(segments, wanted)
            shares, _ = self._last_cover[2]
            # It was passed over for a file with the same photos, and not merely by a filter.
            self._open = [s for s in segments if s.file.path in files or s in shares or not marked(wanted, s.ids).any()]
            return self._last_cover[2]

    def update(self, present: np.ndarray, spare: int, largest: int, stop: threading.Event | None = None) -> None:
        """Write segments for the photos that have none, if those are more than `spare`, and merge or renew segments
        of up to `largest` photos. An interruption loses only the segment in hand."""
        ids = _to_write(*self.cover(present), spare, largest)
        with progress_bar("Preparing the index for search", total=len(ids)) as bar:

            def advance(photos: int) -> None:
                if stop and stop.is_set():
                    raise _StoppedError
                bar.update(photos)

            try:
                for part in np.array_split(ids, math.ceil(len(ids) / MOST_PHOTOS)) if len(ids) else []:
                    advance(0)
                    self._write(part, advance)
            except _StoppedError:
                return
        self._drop_unused(present)

    def _write(self, ids: np.ndarray, advance: Callable[[int], None]) -> None:
        source = self._source
        with source.store.reading():
            ids = ids[np.isin(ids, source.store.region_ids(source.detector))]
            if not len(ids) or source.is_abandoned():
                return
            arrays = compress(ids, source.codes, source.aligner, self._likely_queries, advance)
        file = source.write(f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}.segment", arrays)
        with self._opening:
            self._open = [Segment(file), *(s for s in self._open if not file.path or s.file.path != file.path)]

    def _drop_unused(self, present: np.ndarray) -> None:
        with self._opening:
            shares, _ = self.cover(present)
            # Another process may have written one for photos that are newer than `present`.
            unused = [s for s in self._open if s not in shares and s.ids[-1] < len(present)]
            self._open, self._last_cover = [s for s in self._open if s not in unused], None
        for segment in unused:
            if segment.file.path:
                discard(segment.file.path)

    @cached_property
    def _likely_queries(self) -> np.ndarray:
        return likely_queries(self._source.aligner)


def _cover(segments: list[Segment], wanted: np.ndarray) -> Cover:
    """Segments overlap during a merge, or when two processes wrote them. The first one answers."""
    shares, lacking = {}, wanted.copy()
    for segment in segments:
        if (own := marked(lacking, segment.ids)).any():
            shares[segment], lacking[segment.ids[own]] = own, False
    return shares, np.flatnonzero(lacking)


def _to_write(shares: dict[Segment, np.ndarray], lacking: np.ndarray, spare: int, largest: int) -> np.ndarray:
    """A segment is merged once the smaller ones together are as large, so a photo is written only a few times."""
    chosen, small = [lacking if len(lacking) > spare else lacking[:0]], []
    for segment, own in shares.items():
        is_saved = segment.file.path and segment.file.path.exists()
        if len(own) <= largest and (own.mean() < _LEAST_SHARE_IN_USE or (largest == MOST_PHOTOS and not is_saved)):
            chosen.append(segment.ids[own])
        elif len(own) <= largest // 2:
            small.append(segment.ids[own])
    small.sort(key=len)
    sizes = np.array([len(ids) for ids in small], int)
    outgrown = np.flatnonzero(sizes <= sum(map(len, chosen)) + sizes.cumsum() - sizes)
    return np.sort(np.concatenate(chosen + small[: outgrown.max(initial=-1) + 1]))
