"""A large list of sentences, kept on disk once read, so that `match` encodes each only once."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import Query, Score
from seesay.data.cache import content_key
from seesay.data.words import has_chinese, split_words
from seesay.errors import SeesayError
from seesay.locations import cache_folder
from seesay.progress import progress_bar
from seesay.retrieval.database import Database, primary_code
from seesay.retrieval.match import SentenceIndex

log = logging.getLogger(__name__)

KEPT_FROM_SENTENCES = 100
MOST_BYTES = 1 << 30
"""Past this, the longest unused entries go, but never those of the list in hand."""
_SENTENCES_A_COMMIT = 512
_QUERIES_IN_MEMORY = 4096


@contextmanager
def sentence_index(texts: Sequence[str], aligner: Aligner, score: Score, device: str) -> Iterator[SentenceIndex]:
    if len(texts) < KEPT_FROM_SENTENCES:
        yield SentenceIndex(aligner.read_again(tuple(texts)), aligner.blend, score)
        return
    with closing(_Cache()) as cache:
        queries = _KeptQueries(texts, aligner, cache, f"{aligner.part.fingerprint} {device}")
        vectors = queries.shortlist_vectors(score)
        cache.trim()
        yield SentenceIndex(queries, aligner.blend, score, vectors)


class _KeptQueries(Sequence[Query]):
    def __init__(self, texts: Sequence[str], aligner: Aligner, cache: "_Cache", reader: str) -> None:
        self._texts, self._aligner, self._cache, self._reader = texts, aligner, cache, reader
        self._query = lru_cache(_QUERIES_IN_MEMORY)(lambda text: self._queries([text])[0])

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, row: Any) -> Any:
        return self._query(self._texts[row])

    def shortlist_vectors(self, score: Score) -> np.ndarray:
        joined = bytearray()
        with progress_bar("Reading sentences", total=len(self), unit="sentence") as bar:
            for start in range(0, len(self), _SENTENCES_A_COMMIT):
                texts = self._texts[start : start + _SENTENCES_A_COMMIT]
                keys = self._keys(score, texts)
                found = self._cache.get(keys)
                self._cache.mark_used([*keys, *self._keys("query", texts)])
                missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
                queries = self._queries(list(missing.values()))
                vectors = (self._aligner.blend.one_vector(query, score).tobytes() for query in queries)
                self._cache.put(new := dict(zip(missing, vectors, strict=True)))
                joined += b"".join(map((found | new).__getitem__, keys))
                bar.update(len(texts))
        return np.frombuffer(joined, np.float32).reshape(len(self), -1)

    def _queries(self, texts: Sequence[str]) -> list[Query]:
        by_key = dict(zip(keys := self._keys("query", texts), texts, strict=True))
        found = {key: Query.from_bytes(by_key[key], stored) for key, stored in self._cache.get(keys).items()}
        if missing := [key for key in by_key if key not in found]:
            found.update(zip(missing, self._aligner.read([by_key[key] for key in missing]), strict=True))
            self._cache.put({key: found[key].to_bytes() for key in missing})
        return [found[key] for key in keys]

    def _keys(self, kind: str, texts: Sequence[str]) -> list[bytes]:
        return [content_key(f"{self._reader} {kind} {_as_segmented(text)}") for text in texts]


def _as_segmented(text: str) -> str:
    """A stored query has a row for each word, and where Chinese words end depends on the segmenter's release."""
    return f"{text}\n{split_words(text)}" if has_chinese(text) else text


class _Cache:
    """Bytes by key. A full disk or a damaged file costs only the keeping."""

    def __init__(self) -> None:
        self._database = Database(cache_folder() / "sentences.sqlite")
        self._database.file.parent.mkdir(parents=True, exist_ok=True)
        self._opened, self._has_failed = time.time(), False
        # Apart, so that noting a use does not write the value again.
        self._run(
            ("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL)", [()]),
            ("CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, bytes, used) WITHOUT ROWID", [()]),
        )

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return dict(self._run(("SELECT key, value FROM entries WHERE key = ?", [(key,) for key in keys]), writes=False))

    def put(self, values: Mapping[bytes, bytes]) -> None:
        uses = [(key, len(value), time.time()) for key, value in values.items()]
        self._run(
            ("INSERT OR REPLACE INTO entries VALUES (?, ?)", list(values.items())),
            ("INSERT OR REPLACE INTO uses VALUES (?, ?, ?)", uses),
        )

    def mark_used(self, keys: Sequence[bytes]) -> None:
        self._run(("UPDATE uses SET used = ? WHERE key = ?", [(self._opened, key) for key in keys]))

    def trim(self) -> None:
        running = "SELECT key, used, sum(bytes) OVER (ORDER BY used DESC, key) AS total FROM uses"
        query = f"SELECT key FROM ({running}) WHERE total > ? AND used < ?"
        old = self._run((query, [(MOST_BYTES, self._opened)]), writes=False)
        for start in range(0, len(old), _SENTENCES_A_COMMIT):
            keys = old[start : start + _SENTENCES_A_COMMIT]
            self._run(("DELETE FROM entries WHERE key = ?", keys), ("DELETE FROM uses WHERE key = ?", keys))

    def close(self) -> None:
        self._database.close()

    def _run(self, *statements: tuple[str, Sequence[tuple]], writes: bool = True) -> list[tuple]:
        """Each statement once for each of its rows of parameters, in one transaction."""
        database = self._database
        try:
            with database.writing() if writes else database.reading():
                return [row for sql, rows in statements for values in rows for row in database.execute(sql, *values)]
        except SeesayError as error:
            if not self._has_failed:
                log.warning("Sentences cannot be kept in %s this time: %s.", database.file, error.__cause__)
            self._has_failed = True
            if primary_code(error.__cause__) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                database.close()
                database.file.unlink(missing_ok=True)
            return []
