"""From a compressed shortlist to its best few photos, reading as few records as will do.

A large library's records seldom fit in memory, and waiting for the disk is then most of a search.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from seesay.detectors.regions import Regions
from seesay.retrieval.estimate import Candidates, highest
from seesay.retrieval.store import Store

_PHOTOS_A_ROUND, _MOST_A_ROUND = 64, 2048
_CAUTION = 2.0
_READERS = 8


def narrow(
    found: Candidates, count: int, store: Store, record: np.dtype, rate: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The ids of the `count` best by `rate(codes, traits)`. It goes down the estimates until the next photo would
    have to beat its own by well more than any has so far."""
    found, scores = found.take(np.argsort(-found.estimates)), np.empty(0, np.float32)
    step = min(max(_PHOTOS_A_ROUND, 2 * count), _MOST_A_ROUND)
    with ThreadPoolExecutor(_READERS) as readers:
        for start in range(0, len(found.ids), step):
            if start >= count:
                errors = scores - found.estimates[:start]
                if (
                    found.estimates[start] + errors.max() + _CAUTION * errors.std()
                    < scores[highest(scores, count)].min()
                ):
                    break
            codes = _read_together(store, found.ids[start : start + step], record, readers)["codes"]
            scores = np.concatenate([scores, rate(codes, found.traits[start : start + step])])
    return found.ids[highest(scores, count)]


def _read_together(store: Store, ids: np.ndarray, record: np.dtype, readers: ThreadPoolExecutor) -> Regions:
    """A record never changes, so any transaction may read it. Only the caller's is sure to find it."""

    def read(some: np.ndarray) -> Regions | None:
        with store.reading():
            try:
                return store.regions(some, record)
            except KeyError:
                return None

    parts = np.array_split(ids, min(_READERS, len(ids)))
    pairs = zip(parts, readers.map(read, parts), strict=True)
    return np.concatenate([store.regions(some, record) if photos is None else photos for some, photos in pairs])
