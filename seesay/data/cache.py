"""Arrays that were costly to compute, kept on disk under the hash of what they were computed from."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from seesay.locations import cache_folder
from seesay.progress import progress_bar

Source = TypeVar("Source", Path, str)


class FeatureCache:
    """One array of a fixed type for each photo or sentence. Filling it can stop and resume at any point."""

    def __init__(self, name: str, fingerprint: str, record: np.dtype) -> None:
        self._name, self._record = name, record
        path = cache_folder() / "features" / f"{name}-{fingerprint}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, timeout=600)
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
        keys = [content_key(source) for source in sources]
        stored = {key for (key,) in self._db.execute("SELECT key FROM features")}
        missing = list({k: s for k, s in zip(keys, sources, strict=True) if k not in stored}.items())
        with progress_bar(f"Caching {self._name}", total=len(missing)) as bar:
            for start in range(0, len(missing), batch_size):
                batch = missing[start : start + batch_size]
                values = compute([source for _, source in batch]).astype(self._record.base)
                rows = [(key, value.tobytes()) for (key, _), value in zip(batch, values, strict=True)]
                with self._db:
                    self._db.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
                bar.update(len(batch))
        return keys

    def read(self, keys: Sequence[bytes]) -> np.ndarray:
        values = np.empty(len(keys), self._record)
        for row, key in enumerate(keys):
            (value,) = self._db.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone()
            values[row] = np.frombuffer(value, self._record)[0]
        return values


def content_key(source: Path | str) -> bytes:
    if isinstance(source, str):
        return hashlib.sha256(source.encode(errors="surrogatepass")).digest()[:16]
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:16]
