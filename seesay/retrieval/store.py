"""The index on disk: which file has which content, and each content's regions."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from seesay.data.folders import PhotoFile
from seesay.data.patterns import fixed_part, is_pattern
from seesay.detectors.regions import Regions
from seesay.errors import SeesayError
from seesay.retrieval.database import Database
from seesay.retrieval.filters import AFTER_ANY_DIGIT, EVERYTHING, Filter
from seesay.retrieval.schema import CHANGES_KEPT, bring_up_to_date
from seesay.urls import as_prefix

INDEX_FILE = "index.sqlite"
SPARE_DAYS = 30
"""How long the vectors of a vanished photo are kept, in case it turns up in another folder."""
SPARES_IN_ANY_INDEX = 500
"""Beyond this many, or a tenth of the photos if that is more, the oldest go early."""

Folders = Literal["roots", "mounts"]

_LARGEST_INTEGER = 2**63 - 1
_PHOTOS_WORTH_SORTING = 20_000
_IDS_A_QUERY = 512
_REGIONS = "JOIN regions ON regions.content = photos.content AND detector = ?"


class Store(Database):
    """Every method is called inside `reading()` or `writing()`, and so sees one state of the index."""

    def __init__(self, folder: Path, create: bool) -> None:
        super().__init__(folder / INDEX_FILE)
        self.folder = folder
        if not create and not self.file.is_file():
            raise SeesayError(f"there is no index in {folder}; make one with: seesay index FOLDER")
        if folder.is_file():
            raise SeesayError(f"{folder} is a file; an index is a folder")
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            bring_up_to_date(self)
        except SeesayError:
            self.close()
            raise

    # Files

    def files_under(self, folder: Path, detector: str) -> dict[str, tuple[int, int] | None]:
        """Each file's size and modification time, or None if this detector has yet to encode it."""
        inside, bounds = _condition(Filter(folder))
        rows = self.execute(f"SELECT path, size, mtime_ns FROM photos WHERE {inside}", *bounds)
        files: dict[str, tuple[int, int] | None] = {os.fsdecode(path): (size, mtime) for path, size, mtime in rows}
        if self.detectors().keys() - {detector}:
            lacking = f"SELECT path FROM photos LEFT {_REGIONS} WHERE {inside} AND regions.id ISNULL"
            files.update(dict.fromkeys(self._paths(lacking, detector, *bounds)))
        return files

    def photo_file(self, path: str) -> PhotoFile | None:
        rows = self.execute("SELECT size, mtime_ns FROM photos WHERE path = ?", os.fsencode(path))
        return next((PhotoFile(path, *row) for row in rows), None)

    def content_of(self, path: str) -> bytes | None:
        return self.value("SELECT content FROM photos WHERE path = ?", os.fsencode(path))

    def paths_with(self, content: bytes) -> list[str]:
        return self._paths("SELECT path FROM photos WHERE content = ?", content)

    def paths_under(self, folder: Path, limit: int) -> list[str]:
        inside, bounds = _condition(Filter(folder))
        return self._paths(f"SELECT path FROM photos WHERE {inside} LIMIT ?", *bounds, limit)

    def count(self, wanted: Filter = EVERYTHING) -> int:
        passes, bounds = _condition(wanted)
        return self.value(f"SELECT count(*) FROM photos WHERE {passes}", *bounds)

    def newest_first(self, wanted: Filter, offset: int, limit: int) -> list[str]:
        passes, bounds = _condition(wanted)
        is_small = wanted.folder and not self.value(
            "SELECT 1 FROM photos WHERE path >= ? AND path < ? LIMIT 1 OFFSET ?",
            *_path_range(wanted.folder),
            _PHOTOS_WORTH_SORTING,
        )
        index = "sqlite_autoindex_photos_1" if is_small else "photos_by_date"
        query = f"SELECT path FROM photos INDEXED BY {index} WHERE {passes} ORDER BY taken DESC, path LIMIT ? OFFSET ?"
        return self._paths(query, *bounds, min(limit, _LARGEST_INTEGER), min(offset, _LARGEST_INTEGER))

    def date_range(self) -> tuple[str | None, str | None]:
        return self.value("SELECT min(taken) FROM photos"), self.value("SELECT max(taken) FROM photos")

    def photo_id(self, path: str) -> str | None:
        """Led by the index's identity, so that an id from another index means nothing here."""
        query = "SELECT printf('%s%x', identity, id) FROM about, photos WHERE path = ?"
        return self.value(query, os.fsencode(path))

    def photo_path(self, photo_id: str) -> str | None:
        if not (parts := re.fullmatch(r"([0-9a-f]{16})([1-9a-f][0-9a-f]{0,14})", photo_id)):
            return None
        query = "SELECT path FROM about, photos WHERE identity = ? AND id = ?"
        return next(iter(self._paths(query, parts[1], int(parts[2], 16))), None)

    def put_photo(self, file: PhotoFile, content: bytes, taken: datetime | None = None) -> None:
        """A file keeps its id while its content stays the same."""
        if self.content_of(file.path) not in (None, content):
            self.remove_photos([file.path], spare_days=0)
        self.execute(
            """INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET size = excluded.size, mtime_ns = excluded.mtime_ns, taken = excluded.taken""",
            os.fsencode(file.path),
            file.size,
            _storable(file.mtime_ns),
            content,
            (taken or _local_time(file.mtime_ns)).isoformat(" ", "seconds"),
        )
        self.execute("DELETE FROM spare WHERE content = ?", content)

    def remove_photos(self, paths: Iterable[str], spare_days: float = SPARE_DAYS) -> list[bytes]:
        """Returns their contents. One that no other file has becomes spare."""
        until, removed = time.time() + timedelta(spare_days).total_seconds(), []
        for path in map(os.fsencode, paths):
            for content in self.column("DELETE FROM photos WHERE path = ? RETURNING content", path):
                removed.append(content)
                if not self.value("SELECT 1 FROM photos WHERE content = ?", content):
                    self.execute("INSERT OR REPLACE INTO spare VALUES (?, ?, ?)", content, path, until)
        return removed

    # Folders

    def folders(self, kind: Folders) -> list[str]:
        """Roots are the folders that were indexed, and mounts those in them where another drive was."""
        return self._paths(f"SELECT path FROM {kind} ORDER BY path")

    def put_folders(self, kind: Folders, paths: Iterable[str]) -> None:
        for path in paths:
            self.execute(f"INSERT OR IGNORE INTO {kind} VALUES (?)", os.fsencode(path))

    def remove_folders(self, kind: Folders, paths: Iterable[str]) -> None:
        for path in paths:
            self.execute(f"DELETE FROM {kind} WHERE path = ?", os.fsencode(path))

    # Regions

    def detectors(self) -> dict[str, str]:
        """Each detector's fingerprint, with its encoder's."""
        return dict(self.execute("SELECT fingerprint, encoder FROM detectors"))

    def is_encoded(self, content: bytes, detector: str) -> bool:
        return bool(self.value("SELECT 1 FROM regions WHERE content = ? AND detector = ?", content, detector))

    def contents(self, detector: str) -> np.ndarray:
        """All that `is_encoded` is true of, sorted."""
        return np.array(self.column("SELECT content FROM regions WHERE +detector = ? ORDER BY content", detector), "S")

    def put_regions(self, content: bytes, detector: str, encoder: str, record: np.void | bytes) -> None:
        blob = record if isinstance(record, bytes) else record.tobytes()
        self.execute("INSERT OR IGNORE INTO detectors VALUES (?, ?)", detector, encoder)
        self.execute("INSERT OR IGNORE INTO regions VALUES (NULL, ?, ?, ?)", detector, content, blob)

    def region_ids(self, detector: str, wanted: Filter = EVERYTHING) -> np.ndarray:
        """Sorted. An id is never used again, so what is derived from its record stays true."""
        if wanted.folder and not is_pattern(wanted.folder) and not self._has_photos_outside(wanted.folder):
            wanted = wanted._replace(folder=None)
        if wanted == EVERYTHING:
            ids = self._ids("SELECT id FROM regions WHERE detector = ?", detector)
            spare = self._ids("SELECT id FROM spare CROSS JOIN regions USING (content)")
            return np.sort(ids[np.isin(ids, spare, invert=True)])
        passes, bounds = _condition(wanted)
        return np.unique(self._ids(f"SELECT regions.id FROM photos CROSS {_REGIONS} WHERE {passes}", detector, *bounds))

    def last_region_id(self) -> int:
        return self.value("SELECT seq FROM sqlite_sequence WHERE name = 'regions'") or 0

    def last_change(self) -> int:
        return self.value("SELECT max(number) FROM changes") or 0

    def changes_since(self, change: int, detector: str, wanted: Filter) -> tuple[np.ndarray, np.ndarray] | None:
        """The region ids that changes have touched, and those of them that pass now. None if that is too long ago."""
        if self.last_change() - change > CHANGES_KEPT:
            return None
        touched = "SELECT DISTINCT region AS id FROM changes WHERE number > ?"
        passes, bounds = _condition(wanted)
        passing = f"""SELECT id FROM ({touched}) CROSS JOIN regions USING (id) WHERE +detector = ? AND EXISTS (
            SELECT 1 FROM photos INDEXED BY photos_by_content WHERE content = regions.content AND {passes})"""
        return self._ids(touched, change), self._ids(passing, change, detector, *bounds)

    def regions(self, ids: Sequence[int] | np.ndarray, record: np.dtype) -> Regions:
        wanted = np.asarray(ids, np.int64).tolist()
        blobs = dict(self._for_ids("SELECT id, record FROM regions WHERE id IN ({})", wanted))
        return np.frombuffer(bytearray().join(blobs[id_] for id_ in wanted), record)

    def paths_of(self, region_ids: list[int], wanted: Filter) -> list[tuple[int, str]]:
        """Each file that passes and has one of these records, with the record's id."""
        passes, bounds = _condition(wanted)
        photos = "photos INDEXED BY photos_by_content USING (content)"
        query = f"SELECT regions.id, path FROM regions CROSS JOIN {photos} WHERE regions.id IN ({{}}) AND {passes}"
        return [(id_, os.fsdecode(path)) for id_, path in self._for_ids(query, region_ids, *bounds)]

    def in_path_order(self, detector: str, wanted: Filter) -> Iterator[tuple[str, bytes, str, int]]:
        """Each file's path, content, date taken and region id."""
        passes, bounds = _condition(wanted)
        photos = f"photos INDEXED BY sqlite_autoindex_photos_1 CROSS {_REGIONS}"
        query = f"SELECT path, photos.content, taken, regions.id FROM {photos} WHERE {passes} ORDER BY path"
        for path, content, taken, id_ in self.execute(query, detector, *bounds):
            yield os.fsdecode(path), content, taken, id_

    def id_if_current(self, file: PhotoFile, detector: str) -> int | None:
        query = f"SELECT regions.id FROM photos {_REGIONS} WHERE path = ? AND size = ? AND mtime_ns = ?"
        return self.value(query, detector, os.fsencode(file.path), file.size, _storable(file.mtime_ns))

    # Letting go

    def is_spare(self, content: bytes) -> bool:
        return bool(self.value("SELECT 1 FROM spare WHERE content = ?", content))

    def expire_spares_under(self, folder: Path) -> int:
        inside, bounds = _condition(Filter(folder))
        return self.execute(f"UPDATE spare SET until = 0 WHERE {inside}", *bounds).rowcount

    def remove_expired_spares(self, limit: int) -> int:
        kept = "SELECT content FROM spare WHERE until > ? ORDER BY until DESC LIMIT ?"
        query = f"SELECT content FROM spare WHERE content NOT IN ({kept}) LIMIT ?"
        expired = self.column(query, time.time(), max(SPARES_IN_ANY_INDEX, self.count() // 10), limit)
        for content in expired:
            self.execute("DELETE FROM regions WHERE content = ?", content)
            self.execute("DELETE FROM spare WHERE content = ?", content)
        return len(expired)

    def covers(self, detector: str, other: str) -> bool:
        """Whether `detector` has encoded every photo that `other` has."""
        return not self.value(
            f"""SELECT 1 FROM photos CROSS {_REGIONS} WHERE NOT EXISTS (
                SELECT 1 FROM regions AS own WHERE own.content = photos.content AND own.detector = ?) LIMIT 1""",
            other,
            detector,
        )

    def remove_replaced_regions(self, old: str, new: str, limit: int) -> int:
        """Never a record that is all a photo has, such as one that another run has just added."""
        replaced = """SELECT id FROM regions AS old WHERE detector = ? AND (content IN (SELECT content FROM spare)
            OR EXISTS (SELECT 1 FROM regions WHERE content = old.content AND detector = ?)) LIMIT ?"""
        return self.execute(f"DELETE FROM regions WHERE id IN ({replaced})", old, new, limit).rowcount

    def remove_unused_detectors(self) -> None:
        self.execute("DELETE FROM detectors WHERE NOT EXISTS (SELECT 1 FROM regions WHERE detector = fingerprint)")

    def shortlist_name(self, detector: str) -> str:
        """What this detector's shortlist files start with. It is never the name of another index's, or of files
        from before `abandon_shortlists`."""
        return self.value("SELECT printf('shortlist-%s-%d-%s', identity, generation, ?) FROM about", detector)

    def abandon_shortlists(self) -> None:
        self.execute("UPDATE about SET generation = generation + 1")

    def _has_photos_outside(self, folder: Path) -> bool:
        first, end = _path_range(folder)
        below = self.value("SELECT 1 FROM photos WHERE path < ?", first)
        return bool(below or self.value("SELECT 1 FROM photos WHERE path >= ?", end))

    def _for_ids(self, query: str, ids: list[int], *parameters: object) -> Iterator[tuple]:
        for start in range(0, len(ids), _IDS_A_QUERY):
            some = ids[start : start + _IDS_A_QUERY]
            yield from self.execute(query.format(",".join("?" * len(some))), *some, *parameters)

    def _paths(self, query: str, *parameters: object) -> list[str]:
        return [os.fsdecode(path) for path in self.column(query, *parameters)]

    def _ids(self, query: str, *parameters: object) -> np.ndarray:
        # As one string: a million rows through the cursor take several times as long.
        return np.fromstring(
            self.value(f"SELECT group_concat(id) FROM ({query})", *parameters) or "", np.int64, sep=","
        )


def _condition(wanted: Filter) -> tuple[str, list[object]]:
    """SQL that is true of the `photos` that pass, and its parameters."""
    tests: dict[str, object] = {}
    if wanted.folder:
        tests["path >= ?"], tests["path < ?"] = _path_range(wanted.folder)
        if is_pattern(wanted.folder):
            tests["is_named_by(?, path)"] = os.fsencode(wanted.folder)
    if wanted.after:
        tests["taken >= ?"] = wanted.after
    if wanted.before:
        tests["taken < ?"] = wanted.before + AFTER_ANY_DIGIT
    return " AND ".join(tests) or "TRUE", list(tests.values())


def _path_range(folder: Path) -> tuple[bytes, bytes]:
    prefix = os.fsencode(as_prefix(fixed_part(folder)))
    return prefix, prefix[:-1] + bytes([prefix[-1] + 1])


def _storable(mtime_ns: int) -> int:
    return max(-_LARGEST_INTEGER, min(mtime_ns, _LARGEST_INTEGER))


def _local_time(mtime_ns: int) -> datetime:
    return datetime.fromtimestamp(max(0, _storable(mtime_ns)) // 10**9)
