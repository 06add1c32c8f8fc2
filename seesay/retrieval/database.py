"""One SQLite file for many threads and processes: each transaction has a connection to itself."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from seesay.data.patterns import is_named_by
from seesay.errors import SeesayError

_PATIENCE_SECONDS = 600
_LOG_BYTES_KEPT = 1 << 22
_BULK_SETTINGS = (
    "PRAGMA cache_size = -65536",
    "PRAGMA temp_store = MEMORY",
    "PRAGMA wal_autocheckpoint = 16384",
    f"PRAGMA journal_size_limit = {96 << 20}",
)
"""Hashes scatter a large commit over the indexes' pages. These let many commits share the writing of each page."""
_WAYS_OUT = {
    sqlite3.SQLITE_FULL: "; free some space and run the command again, and nothing is lost",
    sqlite3.SQLITE_IOERR: "; if the disk is full, free some space and run the command again",
    sqlite3.SQLITE_CORRUPT: "; delete that folder and index again",
    sqlite3.SQLITE_NOTADB: "; choose another --index, or delete that folder and index again",
}


class Database:
    """A reader sees one state of the file and never waits for a writer. A transaction inside another joins it."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        self._pool_lock = threading.Lock()
        self._thread = threading.local()

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN")

    def writing(self, in_bulk: bool = False) -> AbstractContextManager[None]:
        return self._transaction(*_BULK_SETTINGS * in_bulk, "BEGIN IMMEDIATE")

    def close(self) -> None:
        """A connection that is in use closes when its transaction ends."""
        with self._pool_lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        return self._thread.connection.execute(statement, parameters)

    def value(self, query: str, *parameters: object) -> Any:
        return next(self.execute(query, *parameters), [None])[0]

    def column(self, query: str, *parameters: object) -> list:
        return [value for (value,) in self.execute(query, *parameters)]

    def give_back_space(self) -> None:
        """Shrink the file by its free pages, a few at a time so that the log stays small."""
        with self._connection() as connection:
            while self.value("PRAGMA auto_vacuum") and self.value("PRAGMA freelist_count"):
                connection.executescript("PRAGMA incremental_vacuum(4096)")
            # This would wait for readers. If there are any, a later checkpoint does the same.
            self.execute("PRAGMA busy_timeout = 0")
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            self.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE_SECONDS}")

    @contextmanager
    def _transaction(self, *beginning: str) -> Iterator[None]:
        if getattr(self._thread, "connection", None):
            yield
            return
        with self._connection() as connection, connection:
            for statement in beginning:
                connection.execute(statement).fetchall()
            yield

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._pool_lock:
                idle = self._idle.pop() if self._idle else None
            connection = self._thread.connection = idle or self._connect()
            try:
                yield connection
            finally:
                self._thread.connection = None
                with self._pool_lock:
                    connection.close() if self._closed else self._idle.append(connection)
        except sqlite3.Error as error:
            way_out = _WAYS_OUT.get(primary_code(error), "")
            raise SeesayError(f"cannot use the index in {self.file.parent}: {error}{way_out}") from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.file, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchall()[0][0]:
            # SQLite does not wait for another process that is making the same file.
            for _ in range(20):
                with suppress(sqlite3.OperationalError):
                    connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                    break
                time.sleep(0.05)
        for setting in ("synchronous = NORMAL", "secure_delete = ON", f"journal_size_limit = {_LOG_BYTES_KEPT}"):
            connection.executescript(f"PRAGMA {setting}")
        connection.create_function("is_named_by", 2, is_named_by, deterministic=True)
        return connection


def primary_code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
