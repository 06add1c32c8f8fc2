"""Bringing the index up to date with a folder, encoding only contents that it has not seen."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seesay.data.cache import content_key
from seesay.data.folders import PhotoFile, find_photos
from seesay.detectors.detector import Detector
from seesay.errors import PhotoError
from seesay.progress import progress_bar
from seesay.results import Failure, IndexReport
from seesay.retrieval.store import Store
from seesay.runtime.device import core_count

log = logging.getLogger(__name__)

_BATCHES_A_CHUNK = 16


def update_index(store: Store, detector: Detector, folder: Path) -> IndexReport:
    """Each photo is committed as it is encoded, so an interrupted run loses nothing and can be searched."""
    return _Update(store, detector, folder).run()


def current_file(path: Path) -> PhotoFile | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return PhotoFile(str(path), status.st_size, status.st_mtime_ns)


class _Update:
    def __init__(self, store: Store, detector: Detector, folder: Path) -> None:
        self._store, self._detector, self._folder = store, detector, folder
        self._report = IndexReport()
        self._listing = find_photos(folder)
        with store.reading():
            self._known = store.known_photos(folder, detector.fingerprint)
        self._vanished: Counter[bytes] = Counter()

    def run(self) -> IndexReport:
        report, store = self._report, self._store
        for path, reason in self._listing.unreadable:
            self._skip(path, f"{path}: {reason}")
        pending = [file for file in self._listing.photos if not self._is_current(file)]
        report.unchanged = len(self._listing.photos) - len(pending)
        if gone := self._gone():
            self._vanished.update(self._known[path].content for path in gone)
            with store.writing():
                store.remove_photos(gone)
        if pending:
            size = _BATCHES_A_CHUNK * self._detector.batch_size
            with progress_bar("Indexing", total=len(pending), unit="photo") as bar:
                for start in range(0, len(pending), size):
                    for _ in self._take_in(pending[start : start + size]):
                        bar.update()
        if gone or any(file.path in self._known for file in pending):
            with store.writing():
                store.remove_unused_regions()
        report.removed = self._vanished.total()
        return report

    def _is_current(self, file: PhotoFile) -> bool:
        known = self._known.get(file.path)
        return known is not None and known.encoded and known[:2] == (file.size, file.mtime_ns)

    def _gone(self) -> list[str]:
        if self._known and not self._listing.photos:
            log.warning(
                "%s has no photos now, as with an unplugged drive, so the index keeps those it had.",
                self._folder,
            )
            return []
        unseen = tuple(path.rstrip(os.sep) + os.sep for path, _ in self._listing.unreadable)
        missing = self._known.keys() - {file.path for file in self._listing.photos}
        return [path for path in missing if not path.startswith(unseen)]

    def _take_in(self, files: Sequence[PhotoFile]) -> Iterator[None]:
        """Yields once for each file."""
        store, detector = self._store, self._detector
        with ThreadPoolExecutor(core_count()) as readers:
            contents = list(readers.map(_content, files))
        copies = defaultdict(list)
        with store.writing():
            for file, content in zip(files, contents, strict=True):
                if isinstance(content, Failure):
                    self._skip(file.path, content.error)
                elif content and store.is_encoded(content, detector.fingerprint):
                    self._link(file, content)
                elif content:
                    copies[content].append(file)
        yield from [None] * (len(files) - sum(map(len, copies.values())))

        records = detector.detect(Path(same[0].path) for same in copies.values())
        for (content, same), record in zip(copies.items(), records, strict=True):
            first = same[0].path
            if not isinstance(record, PhotoError) and current_file(Path(first)) != same[0]:
                record = PhotoError(f"{first}: it changed while it was being read")
            with store.writing():
                if isinstance(record, PhotoError):
                    store.remove_photos(file.path for file in same)
                    for file in same:
                        self._skip(file.path, str(record).replace(first, file.path, 1))
                else:
                    store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, record)
                    for file in same:
                        store.put_photo(file, content)
                    self._report.added += len(same)
            yield from [None] * len(same)

    def _link(self, file: PhotoFile, content: bytes) -> None:
        """Record a file whose content is already encoded."""
        if file.path in self._known and self._known[file.path].content == content:
            self._report.unchanged += 1
        elif self._vanished[content]:
            self._vanished[content] -= 1
            self._report.moved += 1
        elif former := [path for path in self._store.paths_with(content) if not current_file(Path(path))]:
            self._store.remove_photos(former[:1])
            self._report.moved += 1
        else:
            self._report.added += 1
        self._store.put_photo(file, content)

    def _skip(self, path: str, error: str) -> None:
        self._report.skipped += 1
        self._report.failures.append(Failure(path, error))


def _content(file: PhotoFile) -> bytes | Failure | None:
    """The file's hash, or None for a picture that seesay drew."""
    from seesay.draw import is_drawing

    try:
        return None if is_drawing(Path(file.path)) else content_key(Path(file.path))
    except OSError as error:
        return Failure(file.path, f"{file.path}: {str(error.strerror).lower()}")
