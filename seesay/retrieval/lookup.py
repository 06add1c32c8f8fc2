"""Photos' regions: from the index where it has them, and otherwise from the detector."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from seesay.detectors.detector import Detector
from seesay.errors import PhotoError
from seesay.retrieval.store import Store
from seesay.retrieval.update import current_file

_PHOTOS_A_CHUNK = 1024


def photo_regions(paths: Sequence[Path], detector: Detector, store: Store | None) -> Iterator[np.void | PhotoError]:
    """A record or an error for each path, in order."""
    for start in range(0, len(paths), _PHOTOS_A_CHUNK):
        chunk = paths[start : start + _PHOTOS_A_CHUNK]
        stored = _stored(chunk, detector, store) if store else {}
        encoded = detector.detect(path for path in chunk if path not in stored)
        yield from (stored[path] if path in stored else next(encoded) for path in chunk)


def _stored(paths: Sequence[Path], detector: Detector, store: Store) -> dict[Path, np.void]:
    files = {path: current_file(path.parent.resolve() / path.name) for path in paths if current_file(path)}
    with store.reading():
        ids = {
            path: id_
            for path, file in files.items()
            if file and (id_ := store.id_if_current(file, detector.fingerprint))
        }
        return dict(zip(ids, store.regions(list(ids.values()), detector.record), strict=True))
