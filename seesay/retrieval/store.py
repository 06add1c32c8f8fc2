"""The index on disk: which file has which content, and each content's regions. docs/formats.md describes it."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seesay.data.folders import PhotoFile
from seesay.detectors.regions import Regions
from seesay.errors import SeesayError

INDEX_FORMAT = 1
INDEX_FILE = "index.sqlite"
_APPLICATION_ID = int.from_bytes(b"Ssay")
_SCHEMA = (
    """CREATE TABLE photos (
        path BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime_ns INTEGER NOT NULL, content BLOB NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX photos_by_content ON photos (content)",
    "CREATE TABLE detectors (fingerprint TEXT PRIMARY KEY, encoder TEXT NOT NULL)",
    """CREATE TABLE regions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, detector TEXT NOT NULL, content BLOB NOT NULL, record BLOB NOT NULL,
        UNIQUE (content, detector)
    )""",
    "CREATE TABLE about AS SELECT lower(hex(randomblob(8))) AS identity",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {INDEX_FORMAT}",
)
_REGIONS = "JOIN regions ON regions.content = photos.content AND detector = ?"
_IN_FOLDER = "path >= ? AND path < ?"


class KnownPhoto(NamedTuple):
    size: int
    mtime_ns: int
    content: bytes
    encoded: bool


class Store:
    """Every method is called inside `reading()` or `writing()`, and so sees one state of the index."""

    def __init__(self, folder: Path, create: bool) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        if not create and not (folder / INDEX_FILE).is_file():
            raise SeesayError(f"there is no index in {folder}; make one with: seesay index FOLDER")
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self._explaining_errors():
            self._db = sqlite3.connect(folder / INDEX_FILE, timeout=60, isolation_level=None, check_same_thread=False)
            if self._is_blank():
                self._db.execute("PRAGMA journal_mode = WAL")
                with self.writing():
                    for statement in _SCHEMA if self._is_blank() else ():
                        self._db.execute(statement)
            if self._value("PRAGMA application_id") != _APPLICATION_ID:
                raise SeesayError(f"{folder / INDEX_FILE} is not a seesay index; choose another --index")
            if self._value("PRAGMA user_version") > INDEX_FORMAT:
                raise SeesayError(f"{folder} was made by a newer seesay; upgrade seesay, or choose another --index")
            self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._lock, self._explaining_errors(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock, self._explaining_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._db.close()

    def state(self) -> tuple[int, int]:
        """Differs after any change, by this process or another."""
        return self._value("PRAGMA data_version"), self._db.total_changes

    def identity(self) -> str:
        """Tells this index from an earlier one in the same folder, whose ids meant other photos."""
        return self._value("SELECT identity FROM about")

    def known_photos(self, folder: Path, detector: str) -> dict[str, KnownPhoto]:
        query = (
            f"SELECT path, size, mtime_ns, photos.content, id NOTNULL FROM photos LEFT {_REGIONS} WHERE {_IN_FOLDER}"
        )
        rows = self._db.execute(query, (detector, *_path_range(folder)))
        return {os.fsdecode(path): KnownPhoto(*rest) for path, *rest in rows}

    def is_encoded(self, content: bytes, detector: str) -> bool:
        return bool(self._value("SELECT 1 FROM regions WHERE content = ? AND detector = ?", content, detector))

    def paths_with(self, content: bytes) -> list[str]:
        return [
            os.fsdecode(path) for (path,) in self._db.execute("SELECT path FROM photos WHERE content = ?", (content,))
        ]

    def put_photo(self, file: PhotoFile, content: bytes) -> None:
        row = os.fsencode(file.path), file.size, file.mtime_ns, content
        self._db.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?)", row)

    def put_regions(self, content: bytes, detector: str, encoder: str, record: np.void) -> None:
        self._db.execute("INSERT OR IGNORE INTO detectors VALUES (?, ?)", (detector, encoder))
        self._db.execute("INSERT OR IGNORE INTO regions VALUES (NULL, ?, ?, ?)", (detector, content, record.tobytes()))

    def remove_photos(self, paths: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM photos WHERE path = ?", ((os.fsencode(path),) for path in paths))

    def remove_unused_regions(self) -> None:
        self._db.execute(
            "DELETE FROM regions WHERE id IN (SELECT id FROM regions WHERE content NOT IN (SELECT content FROM photos))"
        )

    def detectors(self) -> dict[str, str]:
        """Each detector's fingerprint, with its encoder's."""
        return dict(self._db.execute("SELECT fingerprint, encoder FROM detectors"))

    def region_ids(self, detector: str, folder: Path | None) -> np.ndarray:
        """Sorted. An id is never used again, so what is derived from its record stays true."""
        query = f"SELECT id FROM photos {_REGIONS} WHERE {_IN_FOLDER}"
        return np.unique(
            np.fromiter((id_ for (id_,) in self._db.execute(query, (detector, *_path_range(folder)))), np.int64)
        )

    def regions(self, ids: Sequence[int] | np.ndarray, record: np.dtype) -> Regions:
        blobs = (self._value("SELECT record FROM regions WHERE id = ?", int(id_)) for id_ in ids)
        return np.frombuffer(bytearray().join(blobs), record)

    def paths_of(self, region_id: int, folder: Path | None) -> list[str]:
        query = f"SELECT path FROM regions CROSS JOIN photos USING (content) WHERE id = ? AND {_IN_FOLDER}"
        return [os.fsdecode(path) for (path,) in self._db.execute(query, (region_id, *_path_range(folder)))]

    def id_if_current(self, file: PhotoFile, detector: str) -> int | None:
        query = f"SELECT id FROM photos {_REGIONS} WHERE path = ? AND size = ? AND mtime_ns = ?"
        return self._value(query, detector, os.fsencode(file.path), file.size, file.mtime_ns)

    def _is_blank(self) -> bool:
        return not self._value("SELECT count(*) FROM sqlite_master")

    def _value(self, query: str, *parameters: object) -> Any:
        return next(self._db.execute(query, parameters), [None])[0]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SeesayError(f"cannot use the index in {self.folder}: {error}") from error


def _path_range(folder: Path | None) -> tuple[bytes, bytes]:
    if folder is None:
        return b"", b"\xff"
    prefix = os.fsencode(folder).rstrip(os.fsencode(os.sep))
    return prefix + os.fsencode(os.sep), prefix + bytes([ord(os.sep) + 1])
