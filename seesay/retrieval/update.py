"""Bringing the index up to date with a folder, encoding only contents that it has not seen."""

import logging
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from seesay.data.cache import content_key
from seesay.data.folders import PhotoFile, find_photos
from seesay.detectors.detector import Detector
from seesay.errors import PhotoError
from seesay.progress import progress_bar
from seesay.results import Failure, IndexReport
from seesay.retrieval.store import Store
from seesay.retrieval.upkeep import remove_stale_files, tidy
from seesay.runtime.device import core_count

log = logging.getLogger(__name__)

Progress = Callable[[int, int], object]
"""Takes how many of the folder's photos are done, and how many it has."""

_BATCHES_A_CHUNK = 16


def update_index(
    store: Store,
    detector: Detector,
    folder: Path,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
) -> IndexReport:
    """Each photo is committed as it is encoded, so an interrupted run loses nothing and can be searched."""
    return _Update(store, detector, folder, stop or threading.Event()).run(progress or (lambda *_: None))


def current_file(path: Path) -> PhotoFile | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return PhotoFile(str(path), status.st_size, status.st_mtime_ns)


class _Identified(NamedTuple):
    file: PhotoFile
    content: bytes
    taken: datetime | None


class _Update:
    def __init__(self, store: Store, detector: Detector, folder: Path, stop: threading.Event) -> None:
        self._store, self._detector, self._folder, self._stop = store, detector, folder, stop
        self._report = IndexReport()
        # Before the listing, or a photo that another run adds in between would seem to have vanished.
        with store.reading():
            self._known = store.files_under(folder, detector.fingerprint)
        self._listing = find_photos(folder)
        self._vanished: Counter[bytes] = Counter()
        self._missing_copies: dict[bytes, list[str]] = {}
        self._moved_from: Counter[Path] = Counter()
        self._readable_suffixes: set[str] = set()

    def run(self, progress: Progress) -> IndexReport:
        report, store, photos = self._report, self._store, self._listing.photos
        remove_stale_files(store)
        for path, reason in self._listing.unreadable:
            self._skip(path, f"{path}: {reason}")
        pending = [file for file in photos if self._known.get(file.path) != (file.size, file.mtime_ns)]
        done = report.unchanged = len(photos) - len(pending)
        self._remove_vanished()
        progress(done, len(photos))
        if done and pending:
            log.info("%d of %d photos are already indexed; going on with the rest.", done, len(photos))
        if pending:
            with progress_bar("Indexing", total=len(photos), initial=done, unit="photo") as bar:
                for count in self._take_in(pending):
                    bar.update(count)
                    progress(done := done + count, len(photos))
                    if self._stop.is_set():
                        break
        report.removed = self._vanished.total()
        if not self._stop.is_set():
            self._settle_moved_roots()
            tidy(store, self._detector.fingerprint, self._detector.encoder.fingerprint)
        return report

    def _remove_vanished(self) -> None:
        store, present = self._store, {file.path for file in self._listing.photos}
        occupied = _folders_above(present, self._folder)
        if present:
            occupied.update(map(str, (self._folder, *self._folder.parents)))
        with store.reading():
            former_mounts = [path for path in store.folders("mounts") if Path(path).is_relative_to(self._folder)]
        unmounted = {path for path in former_mounts if not os.path.ismount(path)}
        unplugged = sorted(unmounted - occupied) if present else [str(self._folder)]
        missing = self._known.keys() - present
        for drive in unplugged:
            if any(path.startswith(_as_prefix(drive)) for path in missing):
                log.warning(
                    "%s has no photos now, as with an unplugged drive, so the index keeps those it had; "
                    "seesay forget drops them.",
                    drive,
                )
        unseen = tuple(map(_as_prefix, [*unplugged, *(path for path, _ in self._listing.unreadable)]))
        mounts = list(filter(os.path.ismount, occupied))
        with store.writing():
            store.put_folders("roots", [str(self._folder)])
            store.put_folders("mounts", mounts)
            store.remove_folders("mounts", unmounted & occupied)
            self._vanished.update(store.remove_photos(path for path in missing if not path.startswith(unseen)))

    def _take_in(self, files: Sequence[PhotoFile]) -> Iterator[int]:
        """Yields how many more files are done, and never inside a transaction."""
        size = _BATCHES_A_CHUNK * self._detector.batch_size
        for chunk in (files[start : start + size] for start in range(0, len(files), size)):
            with ThreadPoolExecutor(core_count()) as readers:
                identified = list(readers.map(self._identify, chunk))
            if self._stop.is_set():
                return
            new = defaultdict(list)
            with self._store.writing():
                for file, found in zip(chunk, identified, strict=True):
                    if not isinstance(found, _Identified):
                        self._store.remove_photos([file.path])
                        if found:
                            self._skip(found.path, found.error)
                    elif self._store.is_encoded(found.content, self._detector.fingerprint):
                        self._record(found)
                    else:
                        new[found.content].append(found)
            if settled := len(chunk) - sum(map(len, new.values())):
                yield settled
            yield from self._encode(list(new.values()))

    def _identify(self, file: PhotoFile) -> _Identified | Failure | None:
        """None for a picture that seesay drew, and once the run is to stop."""
        from seesay.data.taken import date_taken
        from seesay.draw import is_drawing

        path = Path(file.path)
        if self._stop.is_set() or is_drawing(path):
            return None
        try:
            # A format with no decoder fails at once here. Hashing would read all its files on every run.
            if path.suffix not in self._readable_suffixes:
                self._detector.read(path)
                self._readable_suffixes.add(path.suffix)
            return _Identified(file, content_key(path), date_taken(path))
        except PhotoError as error:
            return Failure(file.path, str(error))
        except OSError as error:
            return Failure(file.path, f"{file.path}: {str(error.strerror).lower()}")

    def _encode(self, groups: list[list[_Identified]]) -> Iterator[int]:
        """Each group is the files with one content."""
        store, detector = self._store, self._detector
        records = detector.detect(Path(copies[0].file.path) for copies in groups)
        for copies, record in zip(groups, records, strict=True):
            first, content, _ = copies[0]
            if not isinstance(record, PhotoError) and current_file(Path(first.path)) != first:
                record = PhotoError(f"{first.path}: it changed while it was being read")
            with store.writing():
                if isinstance(record, PhotoError):
                    for file, _, _ in copies:
                        store.remove_photos([file.path])
                        self._skip(file.path, str(record).replace(first.path, file.path, 1))
                else:
                    store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, record)
                    for copy in copies:
                        self._record(copy, is_newly_encoded=True)
            yield len(copies)

    def _record(self, found: _Identified, is_newly_encoded: bool = False) -> None:
        """Enter a file whose content is encoded."""
        store, report = self._store, self._report
        if store.content_of(found.file.path) == found.content:
            report.added += is_newly_encoded
            report.unchanged += not is_newly_encoded
        elif self._claim_former_place(found.content):
            report.moved += 1
        else:
            report.added += 1
        store.put_photo(*found)

    def _claim_former_place(self, content: bytes) -> bool:
        """Whether this content has left some other path, which then leaves the index."""
        store = self._store
        if self._vanished[content]:
            self._vanished[content] -= 1
            return True
        if content not in self._missing_copies and (paths := store.paths_with(content)):
            # What is missing inside this folder and still indexed is on a drive that is away.
            outside = (path for path in paths if path not in self._known)
            self._missing_copies[content] = [path for path in outside if not current_file(Path(path))]
        if self._missing_copies.get(content):
            store.remove_photos([former := self._missing_copies[content].pop()])
            self._moved_from[Path(former).parent] += 1
            return True
        return store.is_spare(content)

    def _settle_moved_roots(self) -> None:
        """Photos that were deleted or edited while their root moved here leave the index, unless the root may only
        be unplugged: a drive of its is away, or this folder has too few of its photos to be the same one."""
        store = self._store
        with store.reading():
            roots, mounts = (list(map(Path, store.folders(kind))) for kind in ("roots", "mounts"))
        for root in roots:
            if not (moved := sum(count for folder, count in self._moved_from.items() if folder.is_relative_to(root))):
                continue
            with store.reading():
                left = store.paths_under(root, store.count())
            if not left or any(current_file(Path(path)) for path in left):
                continue
            drives = (mount for mount in mounts if root.is_relative_to(mount) or mount.is_relative_to(root))
            if moved >= len(left) and all(os.path.ismount(str(drive)) and current_file(drive) for drive in drives):
                with store.writing():
                    self._report.removed += len(store.remove_photos(left))
            else:
                log.warning(
                    "%s is gone, but the index keeps %d of its photos; seesay forget drops them.", root, len(left)
                )

    def _skip(self, path: str, error: str) -> None:
        self._report.skipped += 1
        self._report.failures.append(Failure(path, error))


def _folders_above(paths: set[str], root: Path) -> set[str]:
    """The folders inside `root` that have any of `paths` under them."""
    found: set[str] = set()
    level, root_length = paths, len(str(root))
    while level := {parent for path in level if len(parent := path.rpartition(os.sep)[0]) > root_length} - found:
        found |= level
    return found


def _as_prefix(folder: str) -> str:
    return folder.rstrip(os.sep) + os.sep
