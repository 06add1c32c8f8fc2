"""Arrays that were costly to compute, kept on disk under the hash of what they were computed from."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from seesay.locations import cache_folder
from seesay.progress import progress_bar
from seesay.runtime.batches import in_batches

Source = TypeVar("Source", Path, str)


class FeatureCache:
    """One array of a fixed type for each photo or sentence. Filling it can stop and resume at any point, and
    processes that fill it with the same sources share the work."""

    def __init__(self, name: str, fingerprint: str, record: np.dtype) -> None:
        self._name, self.record = name, record
        path = cache_folder() / "features" / f"{name}-{fingerprint}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=600)
        with self._lock("opening"):  # SQLite does not wait for another process that is turning WAL on.
            self._db.executescript("""
                PRAGMA page_size = 65536;
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB NOT NULL);
            """)

    def fill(
        self, sources: Sequence[Source], compute: Callable[[list[Source]], np.ndarray], batch_size: int = 64
    ) -> list[bytes]:
        """Compute what is missing, and return each source's key."""
        from filelock import Timeout

        keys = [content_key(source) for source in sources]
        source_of = dict(zip(keys, sources, strict=True))
        # Cut before looking at what is stored, so that processes that start at different times cut alike.
        wanted = {batch[0]: own for batch in in_batches(source_of, batch_size) if (own := self._missing(batch))}
        with progress_bar(f"Caching {self._name}", total=sum(map(len, wanted.values()))) as bar:
            for waits in (False, True):
                for first in list(wanted):
                    with suppress(Timeout), self._lock(first[:1].hex(), waits):
                        if batch := self._missing(wanted[first]):
                            self._store(batch, compute([source_of[key] for key in batch]))
                        bar.update(len(wanted.pop(first)))
        return keys

    def read(self, keys: Sequence[bytes]) -> np.ndarray:
        values = np.empty(len(keys), self.record)
        for row, key in enumerate(keys):
            (value,) = self._db.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone()
            values[row] = np.frombuffer(value, self.record)[0]
        return values

    def _missing(self, keys: list[bytes]) -> list[bytes]:
        return [key for key in keys if not self._db.execute("SELECT 1 FROM features WHERE key = ?", (key,)).fetchone()]

    def _store(self, keys: list[bytes], values: np.ndarray) -> None:
        rows = [(key, value.tobytes()) for key, value in zip(keys, values.astype(self.record.base), strict=True)]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def _lock(self, what: str, waits: bool = True) -> AbstractContextManager:
        from filelock import FileLock  # Here, because a search imports this module and would wait for asyncio.

        return FileLock(cache_folder() / "locks" / f"{self._name}-{what}", timeout=-1 if waits else 0)


class CachedRows:
    """A cache's arrays for some sources, by their numbers. They stay on disk until they are asked for."""

    def __init__(self, cache: FeatureCache, keys: list[bytes]) -> None:
        self._cache, self._keys = cache, keys
        self.nbytes = len(keys) * cache.record.itemsize

    def __len__(self) -> int:
        return len(self._keys)

    def read(self, rows: Iterable[int]) -> np.ndarray:
        return self._cache.read([self._keys[row] for row in rows])

    def read_all(self) -> np.ndarray:
        return self._cache.read(self._keys)

    def in_batches(self, size: int) -> Iterator[np.ndarray]:
        return map(self._cache.read, in_batches(self._keys, size))


def content_key(source: Path | str) -> bytes:
    if isinstance(source, str):
        return hashlib.sha256(source.encode(errors="surrogatepass")).digest()[:16]
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]
