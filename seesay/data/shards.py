"""WebDataset shards: plain tar files, read once from start to end, and by offset from then on."""

from __future__ import annotations

import json
import os
import posixpath
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from seesay.data.cache import content_key
from seesay.data.folders import PhotoFile, is_passed_over, is_photo_name
from seesay.data.remote import stamp, stream_object
from seesay.locations import cache_folder, replacing
from seesay.urls import FarPath, as_prefix, is_url

MOST_BYTES_HELD = 1 << 30
"""A photo in a shard or a store is read into memory whole."""

_scanning: dict[str, threading.Lock] = {}


@dataclass
class Contents:
    """Where a shard's photos are. `members` has each one's offset, size and time, in the shard's order."""

    shard: PhotoFile
    members: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    damage: str | None = None

    @classmethod
    def saved(cls, shard: PhotoFile) -> Contents | None:
        with suppress(OSError, ValueError, TypeError):
            size, mtime_ns, members, damage = json.loads(_cache_file(shard).read_bytes())
            if (size, mtime_ns) == (shard.size, shard.mtime_ns):
                return cls(shard, members, damage)
        return None

    def save(self) -> None:
        # With no room in the cache, the shard is only scanned again.
        with suppress(OSError), replacing(_cache_file(self.shard)) as scratch:
            scratch.write_text(json.dumps([self.shard.size, self.shard.mtime_ns, self.members, self.damage]))

    def file(self, member: str) -> PhotoFile:
        """Any change to the shard counts as a change to each of its photos."""
        (offset, size, seconds), shard = self.members[member], self.shard
        path = as_prefix(shard.path) + (member if is_url(shard.path) else member.replace("/", os.sep))
        return PhotoFile(path, size, stamp(seconds, shard.size, shard.mtime_ns), shard.path, offset)

    def files(self) -> list[PhotoFile]:
        return list(map(self.file, self.members))

    def scan(self, is_wanted: Callable[[PhotoFile], bool]) -> Iterator[FarPath]:
        """Fill `members` in one pass, and yield the wanted photos with their bytes."""
        import tarfile

        shard = self.shard
        with stream_object(shard) if is_url(shard.path) else Path(shard.path).open("rb") as stream:
            try:
                yield from self._members_in(stream, is_wanted)
            except tarfile.TarError:
                self.damage = "the shard is damaged or cut short" if self.members else "not a whole, plain tar file"

    def _members_in(self, stream: BinaryIO, is_wanted: Callable[[PhotoFile], bool]) -> Iterator[FarPath]:
        import tarfile

        with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
            for entry in archive:
                name = posixpath.normpath(entry.name).lstrip("/")
                if not (entry.isreg() and is_photo_name(name)) or entry.issparse() or is_passed_over(name):
                    continue
                if entry.offset_data + entry.size > self.shard.size:
                    raise tarfile.ReadError
                self.members[name] = entry.offset_data, entry.size, int(entry.mtime)
                if is_wanted(file := self.file(name)):
                    stream.seek(file.offset)
                    yield FarPath.of(file, stream.read(file.size) if file.size <= MOST_BYTES_HELD else None)
            # tarfile takes a damaged or missing header for the end of the archive.
            stream.seek(archive.offset)
            if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError


def contents_of(shard: PhotoFile) -> Contents:
    """From the cache, or else by a scan that threads share."""
    with _scanning.setdefault(shard.path, threading.Lock()):
        return _remembered(shard)


@lru_cache(32)
def _remembered(shard: PhotoFile) -> Contents:
    if not (contents := Contents.saved(shard)):
        contents = Contents(shard)
        list(contents.scan(lambda _: False))
        contents.save()
    return contents


def _cache_file(shard: PhotoFile) -> Path:
    name = shard.path if is_url(shard.path) else os.path.realpath(shard.path)
    return cache_folder() / "shards" / f"{content_key(name).hex()}.json"
