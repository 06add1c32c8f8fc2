"""Photos' regions: from the index where it has them, and otherwise from the detector."""

import os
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


def indexed_file(store: Store, path: Path) -> Path:
    """The index resolves the links above a root, and keeps those inside it. This is its name for a file."""
    absolute = path.absolute()
    return absolute if store.content_of(str(absolute)) else _resolved(path.parent) / path.name


def indexed_folder(store: Store, folder: Path) -> Path:
    """As `indexed_file`, for a folder."""
    absolute = folder.absolute()
    return absolute if store.paths_under(absolute, 1) else _resolved(folder)


def _resolved(folder: Path) -> Path:
    return Path(os.path.realpath(folder))  # Path's own raises on a loop of links.


def _stored(paths: Sequence[Path], detector: Detector, store: Store) -> dict[Path, np.void]:
    files = {path: file for path in paths if (file := current_file(path))}
    with store.reading():
        ids = {
            path: id_
            for path, file in files.items()
            if (id_ := store.id_if_current(file._replace(path=str(indexed_file(store, path))), detector.fingerprint))
        }
        return dict(zip(ids, store.regions(list(ids.values()), detector.record), strict=True))
