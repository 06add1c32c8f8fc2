"""Bringing the index up to date with a folder, encoding only contents that it has not seen."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from seesay.data.fetching import current_file
from seesay.data.folders import PhotoFile
from seesay.data.patterns import fixed_part, possible_shards
from seesay.data.shards import Contents
from seesay.data.sources import is_present, list_source
from seesay.detectors.detector import Detector
from seesay.progress import progress_bar
from seesay.results import Failure, IndexReport
from seesay.retrieval.intake import Identified, Intake, Job, NewShard, Outcome, Skipped
from seesay.retrieval.store import Store
from seesay.retrieval.upkeep import remove_stale_files, tidy
from seesay.urls import as_prefix, is_url

log = logging.getLogger(__name__)

Progress = Callable[[int, int], object]
"""Takes how many of the folder's photos are done, and how many it has."""

Spread = Callable[[list[PhotoFile], list[NewShard]], Generator[list[Outcome], None, None]]
"""Works through photos and shards, wherever it likes."""

_BATCHES_A_CHUNK = 16
_BULK_RECORDS = 128


def update_index(
    store: Store,
    detector: Detector,
    folder: Path,
    progress: Progress | None = None,
    stop: threading.Event | None = None,
    spread: Spread | None = None,
) -> IndexReport:
    """Each photo is committed as it is encoded, so an interrupted run loses nothing and can be searched."""
    update = _Update(store, detector, folder, stop or threading.Event())
    return update.run(progress or (lambda *_: None), spread or update.in_this_process)


class _Update:
    def __init__(self, store: Store, detector: Detector, folder: Path, stop: threading.Event) -> None:
        self._store, self._detector, self._folder, self._stop = store, detector, folder, stop
        self._report = IndexReport()
        # Before the listing, or a photo that another run adds in between would seem to have vanished.
        with store.reading():
            self._known = store.files_under(folder, detector.fingerprint)
        self._listing = list_source(folder, self._known)
        self._new_shards = {shard.path: NewShard(shard, {}) for shard in self._listing.archives}
        self._done, self._total = 0, len(self._listing.photos)
        self._vanished: Counter[bytes] = Counter()
        self._missing_copies: dict[bytes, list[str]] = {}
        self._moved_from: Counter[Path] = Counter()

    def run(self, progress: Progress, spread: Spread) -> IndexReport:
        report, store = self._report, self._store
        remove_stale_files(store)
        for path, reason in self._listing.unreadable:
            self._skip(path, f"{path}: {reason}")
        pending = [file for file in self._listing.photos if not self._is_current(file)]
        self._done = report.unchanged = self._total - len(pending)
        self._remove_vanished(self._hand_to_new_shards())
        progress(self._done, self._total)
        if self._done and pending:
            log.info("%d of %d photos are already indexed; going on with the rest.", self._done, self._total)
        if pending or self._new_shards:
            self._take_in(spread(pending, list(self._new_shards.values())), progress)
        report.removed = self._vanished.total()
        if not self._stop.is_set():
            self._settle_moved_roots()
            tidy(store, self._detector.fingerprint, self._detector.encoder.fingerprint)
        return report

    def in_this_process(self, files: list[PhotoFile], shards: list[NewShard]) -> Generator[list[Outcome], None, None]:
        def is_encoded(content: bytes) -> bool:
            with self._store.reading():
                return self._store.is_encoded(content, self._detector.fingerprint)

        intake = Intake(self._detector, is_encoded, _BATCHES_A_CHUNK * self._detector.batch_size, self._stop)
        jobs: list[Job] = [files, *shards]
        for job in jobs:
            if not self._stop.is_set():
                yield from intake.outcomes(job)

    def _is_current(self, file: PhotoFile) -> bool:
        return self._known.get(file.path) == (file.size, file.mtime_ns)

    def _hand_to_new_shards(self) -> set[str]:
        """Whether these indexed photos are still there will be known when their shards have been scanned."""
        handed = set()
        for path in self._known if self._new_shards else ():
            for shard in self._new_shards.keys() & possible_shards(path):
                self._new_shards[shard].known[path] = self._known[path]
                handed.add(path)
        return handed

    def _remove_vanished(self, in_new_shards: set[str]) -> None:
        store, top = self._store, fixed_part(self._folder)
        present = {file.path for file in (*self._listing.photos, *self._listing.archives)}
        occupied = set() if is_url(top) else _folders_above(present, top)
        if present and not is_url(top):
            occupied.update(map(str, (top, *top.parents)))
        with store.reading():
            former_mounts = [path for path in store.folders("mounts") if Path(path).is_relative_to(top)]
        unmounted = {path for path in former_mounts if not os.path.ismount(path)}
        unplugged = sorted(unmounted - occupied) if present else [str(self._folder)]
        missing = self._known.keys() - present - in_new_shards
        for drive in unplugged:
            if any(path.startswith(as_prefix(drive)) for path in missing):
                log.warning(
                    "%s has no photos now, as with an unplugged drive, so the index keeps those it had; "
                    "seesay forget drops them.",
                    drive,
                )
        unseen = tuple(map(as_prefix, [*unplugged, *(path for path, _ in self._listing.unreadable)]))
        mounts = list(filter(os.path.ismount, occupied))
        with store.writing():
            store.put_folders("roots", [str(self._folder)])
            store.put_folders("mounts", mounts)
            store.remove_folders("mounts", unmounted & occupied)
            self._vanished.update(store.remove_photos(path for path in missing if not path.startswith(unseen)))

    def _take_in(self, groups: Generator[list[Outcome], None, None], progress: Progress) -> None:
        """A group is a transaction. The total grows as new shards show what they hold."""
        total = None if self._new_shards else self._total
        with closing(groups), progress_bar("Indexing", total=total, initial=self._done, unit="photo") as bar:
            for outcomes in groups:
                before = self._done
                self._commit(outcomes)
                bar.update(self._done - before)
                progress(self._done, self._total)
                if self._stop.is_set():
                    break

    def _commit(self, outcomes: list[Outcome]) -> None:
        records = sum(isinstance(outcome, Identified) and outcome.record is not None for outcome in outcomes)
        with self._store.writing(in_bulk=records >= _BULK_RECORDS):
            for outcome in outcomes:
                if isinstance(outcome, Contents):
                    self._finish_shard(outcome)
                    continue
                self._done += 1
                self._total += (outcome.file.shard or outcome.file.path) in self._new_shards
                if isinstance(outcome, Identified):
                    self._record(outcome)
                else:
                    self._leave_out(outcome)

    def _finish_shard(self, contents: Contents) -> None:
        contents.save()
        shard, files = contents.shard.path, contents.files()
        unchanged = sum(map(self._is_current, files))
        self._report.unchanged += unchanged
        self._done, self._total = self._done + unchanged, self._total + unchanged
        if contents.damage:
            self._skip(shard, f"{shard}: {contents.damage}")
        elif files:
            gone = self._new_shards[shard].known.keys() - {file.path for file in files}
            self._vanished.update(self._store.remove_photos(gone))

    def _leave_out(self, skipped: Skipped) -> None:
        if not skipped.stays:
            self._store.remove_photos([skipped.file.path])
        if skipped.error:
            self._skip(skipped.file.path, skipped.error)

    def _record(self, found: Identified) -> None:
        store, report, detector = self._store, self._report, self._detector
        file, content, taken, record = found
        if record is not None:
            store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, record)
        elif not store.is_encoded(content, detector.fingerprint):
            self._skip(file.path, f"{file.path}: its vectors were forgotten meanwhile; index again")
            return
        if store.content_of(file.path) == content:
            report.added += record is not None
            report.unchanged += record is None
        elif self._claim_former_place(content):
            report.moved += 1
        else:
            report.added += 1
        store.put_photo(file, content, taken)

    def _claim_former_place(self, content: bytes) -> bool:
        """Whether this content has left some other path, which then leaves the index."""
        store = self._store
        if self._vanished[content]:
            self._vanished[content] -= 1
            return True
        if content not in self._missing_copies and (paths := store.paths_with(content)):
            # What is missing inside this folder and still indexed is on a drive that is away. Nor is a store
            # asked about each copy: only a listing takes its photos out.
            outside = (path for path in paths if path not in self._known and not is_url(path))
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
            if moved >= len(left) and all(os.path.ismount(str(drive)) and is_present(drive) for drive in drives):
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
