"""Objects in a store, through fsspec, which is imported only when a URL is used."""

import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any, BinaryIO

from seesay.data.folders import SHARD_EXTENSION, Listing, PhotoFile, is_passed_over, is_photo_name
from seesay.errors import SeesayError
from seesay.urls import as_prefix, objection_to, origin

DOWNLOADS_AT_ONCE = 16

_READ_AHEAD_BYTES = 1 << 24
_TIME_KEYS = ("LastModified", "last_modified", "Last-Modified", "mtime", "updated", "modify", "created")
_VERSION_KEYS = ("ETag", "etag", "md5Hash")


class StoreError(SeesayError):
    """A store does not answer, so nothing can be said of what it holds."""


def list_objects(folder: str) -> Listing:
    """The whole listing or an error, never a part: what is missing from it leaves the index."""
    with _store_of(folder) as (store, key):
        # fsspec's own walk passes over a folder that fails. Stores with flat listings bring their own, which raises.
        walks = getattr(store, "_find", store.find).__module__.startswith("fsspec.")
        found = store.find(key, detail=True, **{"on_error": "raise"} if walks else {})
    if not found:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    listing, inside = Listing(), as_prefix(key).replace(os.sep, "/")
    for name, about in sorted(found.items()):
        if not name.startswith(inside) or is_passed_over(below := name.removeprefix(inside)):
            continue
        url, is_photo = as_prefix(folder) + below, is_photo_name(below)
        if about["type"] == "file" and (is_photo or below.lower().endswith(SHARD_EXTENSION)):
            if objection_to(url):
                listing.unreadable.append((url, "its name would be read as a query or a chain of URLs"))
            else:
                (listing.photos if is_photo else listing.archives).append(_as_file(url, about))
    return listing


def describe_object(url: str) -> PhotoFile:
    with _store_of(url) as (store, key):
        about = store.info(key)
    if about["type"] != "file":
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    return _as_file(url, about)


def download(url: str, start: int | None = None, end: int | None = None) -> bytes:
    with _store_of(url) as (store, key):
        return store.cat_file(key, start=start, end=end)


@contextmanager
def stream_object(file: PhotoFile) -> Iterator[BinaryIO]:
    """For reading from start to end, in large requests."""
    with (
        _store_of(file.path) as (store, key),
        store.open(key, block_size=_READ_AHEAD_BYTES, cache_type="readahead") as stream,
    ):
        yield stream


def stamp(seconds: float, *version: object) -> int:
    """A modification time in whole seconds, as stores and tar files keep it, would miss a quick second write. So
    the nanoseconds are a hash of whatever else tells versions apart."""
    return max(0, min(int(seconds), 2**33)) * 10**9 + zlib.crc32(ascii(version).encode()) % 10**9


def _as_file(url: str, about: dict[str, Any]) -> PhotoFile:
    time = next((about[key] for key in _TIME_KEYS if about.get(key)), 0)
    version = next((str(about[key]).strip('"') for key in _VERSION_KEYS if about.get(key)), str(time))
    return PhotoFile(url, int(about.get("size") or 0), stamp(_seconds(time), version))


def _seconds(time: datetime | float | str) -> float:
    from email.utils import parsedate_to_datetime

    if not isinstance(time, str):
        return time.timestamp() if isinstance(time, datetime) else time
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return parse(time).timestamp()
    return 0


@contextmanager
def _store_of(url: str) -> Iterator[tuple[Any, str]]:
    """Trouble with one object is an OSError, as with a file. Any other is a StoreError."""
    try:
        store = _connect(origin(url))
        yield store, store._strip_protocol(url)
    except SeesayError:
        raise
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    except PermissionError as error:
        raise PermissionError(errno.EACCES, f"{os.strerror(errno.EACCES)} ({_summary(error)})") from error
    except Exception as error:  # Each store's client raises errors of its own.
        raise StoreError(f"cannot read from {origin(url)}: {_summary(error)}") from error


@cache
def _connect(store: str) -> Any:
    from fsspec.core import url_to_fs

    try:
        return url_to_fs(store, use_listings_cache=False)[0]
    except ImportError as error:
        need = "pip install s3fs" if store.startswith("s3") else _summary(error)
        raise StoreError(f"reading {store} needs another package: {need}") from error


def _summary(error: Exception) -> str:
    """Clients quote the request's URL, whose query may be signed."""
    return " ".join(word.partition("?")[0] for word in str(error).split()) or type(error).__name__
