"""Photos' regions: from the index where it has them, and otherwise from the detector."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from seesay.data.fetching import current_file
from seesay.detectors.detector import Detector
from seesay.errors import PhotoError
from seesay.locations import resolved
from seesay.retrieval.store import Store

_PHOTOS_A_CHUNK = 1024


def photo_regions(paths: Sequence[Path], detector: Detector, store: Store | None) -> Iterator[np.void | PhotoError]:
    """A record or an error for each path, in order."""
    for start in range(0, len(paths), _PHOTOS_A_CHUNK):
        chunk = paths[start : start + _PHOTOS_A_CHUNK]
        yield from with_the_rest_encoded(chunk, stored_regions(chunk, detector, store) if store else {}, detector)


def with_the_rest_encoded(
    paths: Sequence[Path], stored: dict[Path, np.void], detector: Detector
) -> Iterator[np.void | PhotoError]:
    encoded = detector.detect(path for path in paths if path not in stored)
    yield from (stored[path] if path in stored else next(encoded) for path in paths)


def indexed_file(store: Store, path: Path) -> Path:
    """The index resolves the links above a root, and keeps those inside it. This is its name for a file."""
    absolute = path.absolute()
    return absolute if store.content_of(str(absolute)) else resolved(path.parent) / path.name


def indexed_folder(store: Store, folder: Path) -> Path:
    """As `indexed_file`, for a folder."""
    absolute = folder.absolute()
    return absolute if store.paths_under(absolute, 1) else resolved(folder)


def stored_regions(paths: Sequence[Path], detector: Detector, store: Store) -> dict[Path, np.void]:
    """The records of those that are indexed and unchanged."""
    with store.reading():
        names = {path: name for path in paths if store.content_of(name := str(indexed_file(store, path)))}
    files = {path: file._replace(path=name) for path, name in names.items() if (file := current_file(path))}
    with store.reading():
        ids = {path: id_ for path, file in files.items() if (id_ := store.id_if_current(file, detector.fingerprint))}
        return dict(zip(ids, store.regions(list(ids.values()), detector.record), strict=True))
