"""From files to what the index stores of them. One process and a cluster's workers both run this."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from seesay.data.cache import content_key
from seesay.data.fetching import current_file, fetch, is_far
from seesay.data.folders import PhotoFile, reason_for
from seesay.data.remote import DOWNLOADS_AT_ONCE
from seesay.data.shards import Contents
from seesay.detectors.detector import Detector
from seesay.errors import PhotoError
from seesay.runtime.device import core_count
from seesay.urls import FarPath, is_url

_MOST_BYTES_A_CHUNK = 1 << 28


class NewShard(NamedTuple):
    """A shard that needs a scan, with the size and time of those of its photos that the index has."""

    shard: PhotoFile
    known: dict[str, tuple[int, int] | None]


class Identified(NamedTuple):
    """`record` is None if the content was encoded before."""

    file: PhotoFile
    content: bytes
    taken: datetime | None
    record: bytes | None = None


class Skipped(NamedTuple):
    """`error` is None for a picture that seesay drew. A file that was out of reach `stays` in the index."""

    file: PhotoFile
    error: str | None
    stays: bool = False


Job = list[PhotoFile] | NewShard
Outcome = Identified | Skipped | Contents
_Source = tuple[PhotoFile, bytes | None]


class Intake:
    def __init__(
        self, detector: Detector, is_encoded: Callable[[bytes], bool], chunk_size: int, stop: threading.Event
    ) -> None:
        self._detector, self._is_encoded, self._chunk_size, self._stop = detector, is_encoded, chunk_size, stop
        self._readable_suffixes: set[str] = set()

    def outcomes(self, job: Job) -> Iterator[list[Outcome]]:
        """One for each file, in groups as they are ready. A shard's end with its contents."""
        if not isinstance(job, NewShard):
            yield from self._of_sources((file, None) for file in job)
            return
        contents = Contents(job.shard)
        try:
            members = contents.scan(lambda file: job.known.get(file.path) != (file.size, file.mtime_ns))
            yield from self._of_sources((path.file, path.content) for path in members if path.file)
        except OSError as error:
            yield [_out_of_reach(job.shard, error)]
        else:
            if not self._stop.is_set():
                yield [contents]

    def _of_sources(self, sources: Iterable[_Source]) -> Iterator[list[Outcome]]:
        for chunk in self._chunks(sources):
            threads = max(core_count(), DOWNLOADS_AT_ONCE * is_url(chunk[0][0].path))
            with ThreadPoolExecutor(threads) as readers:
                identified = list(readers.map(self._identify, chunk))
            if self._stop.is_set():
                return
            settled: list[Outcome] = []
            new = defaultdict(list)
            for path, found in identified:
                if isinstance(found, Skipped) or self._is_encoded(found.content):
                    settled.append(found)
                else:
                    new[found.content].append((path, found))
            if settled:
                yield settled
            yield from self._encode(list(new.values()))

    def _chunks(self, sources: Iterable[_Source]) -> Iterator[list[_Source]]:
        """What is fetched stays in memory until it is encoded, so that it is fetched once."""
        chunk: dict[str, _Source] = {}  # Of a shard's members with one name, the last counts.
        held = 0
        for file, content in sources:
            chunk[file.path] = file, content
            held += file.size * is_far(file)
            if len(chunk) == self._chunk_size or held >= _MOST_BYTES_A_CHUNK:
                yield list(chunk.values())
                chunk, held = {}, 0
        if chunk:
            yield list(chunk.values())

    def _identify(self, source: _Source) -> tuple[Path, Identified | Skipped]:
        from seesay.data.taken import date_taken
        from seesay.draw import is_drawing

        file, held = source
        path = Path(file.path)
        if self._stop.is_set():
            return path, Skipped(file, None)
        try:
            if is_far(file):
                path = FarPath.of(file, fetch(FarPath.of(file, held)))
            else:
                path.stat()
        except OSError as error:
            return path, _out_of_reach(file, error)
        if is_drawing(path):
            return path, Skipped(file, None)
        try:
            # A format with no decoder fails at once here. Hashing would read all its files on every run.
            if path.suffix not in self._readable_suffixes:
                self._detector.read(path)
                self._readable_suffixes.add(path.suffix)
            return path, Identified(file, content_key(path), date_taken(path))
        except PhotoError as error:
            return path, Skipped(file, str(error))
        except OSError as error:
            return path, Skipped(file, f"{file.path}: {reason_for(error)}")

    def _encode(self, groups: list[list[tuple[Path, Identified]]]) -> Iterator[list[Outcome]]:
        """Each group is the files with one content."""
        records = self._detector.detect(copies[0][0] for copies in groups)
        for copies, record in zip(groups, records, strict=True):
            path, first = copies[0][0], copies[0][1].file
            if not isinstance(record, PhotoError) and current_file(path) != first:
                record = PhotoError(f"{first.path}: it changed while it was being read")
            if isinstance(record, PhotoError):
                yield [Skipped(copy.file, str(record).replace(first.path, copy.file.path, 1)) for _, copy in copies]
            else:
                encoded = record.tobytes()
                yield [copy._replace(record=encoded) for _, copy in copies]


def _out_of_reach(file: PhotoFile, error: OSError) -> Skipped:
    return Skipped(file, f"{file.path}: {reason_for(error)}", stays=True)
