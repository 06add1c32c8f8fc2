"""Photos as JPEGs that any browser shows, made on demand into a cache of bounded size."""

import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from seesay.data.folders import PhotoFile
from seesay.data.photos import small_jpeg
from seesay.locations import as_path, replacing
from seesay.urls import is_url

Kind = Literal["thumbnail", "picture"]

_SHORT_AND_LONG_SIDE = {"thumbnail": (400, 1200), "picture": (1440, 3200)}
_MOST_CACHE_BYTES = 256_000_000
_SHARE_KEPT_BY_A_TRIM = 0.8


def version(path: str, indexed: Callable[[str], PhotoFile | None]) -> str:
    """Changes with any edit of a file, even one that puts the modification time back. That of a photo in a store or
    a shard is the `indexed` one, since a page of hits would otherwise cost a request each."""
    facts: tuple | None
    try:
        status = os.stat(path)  # noqa: PTH116
        facts = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        facts = indexed(path) if is_url(path) or isinstance(error, NotADirectoryError) else None
    return hashlib.blake2b(ascii(facts).encode(), digest_size=12).hexdigest() if facts else "gone"


def render(path: str, kind: Kind) -> bytes:
    return small_jpeg(as_path(path), *_SHORT_AND_LONG_SIDE[kind], quality=85)[0]


class PictureCache:
    """Files in a folder that only this user can enter. Those used longest ago go first."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_CACHE_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._bytes = most_bytes  # Unknown, until the first write counts them.
        self._writing = threading.Lock()

    def get(self, name: str) -> bytes | None:
        with suppress(OSError):
            os.utime(self._folder / name)
            return (self._folder / name).read_bytes()
        return None

    def put(self, name: str, jpeg: bytes) -> None:
        # A full disk only makes pictures slower.
        with self._writing, suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self._folder / name) as scratch:
                scratch.write_bytes(jpeg)
            self._bytes += len(jpeg)
            if self._bytes > self._most_bytes:
                self._trim()

    def _trim(self) -> None:
        files = sorted(((file.stat(), file) for file in self._folder.iterdir()), key=lambda pair: pair[0].st_mtime_ns)
        self._bytes = sum(status.st_size for status, _ in files)
        for status, file in files:
            if self._bytes <= _SHARE_KEPT_BY_A_TRIM * self._most_bytes:
                break
            file.unlink(missing_ok=True)
            self._bytes -= status.st_size
