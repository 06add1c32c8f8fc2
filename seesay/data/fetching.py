"""One photo's size, time and bytes, wherever it is: in a file, in a store, or in a shard in either."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from seesay.data.folders import PhotoFile
from seesay.data.patterns import possible_shards
from seesay.data.remote import StoreError, describe_object, download
from seesay.data.shards import MOST_BYTES_HELD, contents_of
from seesay.urls import FarPath, is_url


def path_of(file: PhotoFile) -> Path:
    return FarPath.of(file) if is_far(file) else Path(file.path)


def is_far(file: PhotoFile) -> bool:
    return bool(file.shard) or is_url(file.path)


def current_file(path: Path) -> PhotoFile | None:
    try:
        return _listed(path) or describe_file(str(path))
    except (OSError, ValueError, StoreError):
        return None


def describe_file(name: str) -> PhotoFile:
    if is_url(name):
        return describe_object(name)
    status = os.stat(name)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        code = errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL
        raise OSError(code, "not a regular file")
    return PhotoFile(name, status.st_size, status.st_mtime_ns)


def fetch(path: Path) -> bytes | None:
    """The bytes of an object or a shard's member. None for a plain file, which is better read in place."""
    if isinstance(path, FarPath) and path.content is not None:
        return path.content
    if not (file := _listed(path)):
        return download(str(path)) if is_url(path) else None
    if file.size > MOST_BYTES_HELD:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    if not file.size:
        return b""
    if not file.shard:
        return download(file.path, 0)  # With no start, s3fs would first ask for the size.
    if not is_url(file.shard):
        with Path(file.shard).open("rb") as stream:
            stream.seek(file.offset)
            return stream.read(file.size)
    if len(content := download(file.shard, file.offset, file.offset + file.size)) > file.size:
        raise StoreError(f"{file.shard}: its server does not send parts of a file, which shards need")
    return content


def _listed(path: Path) -> PhotoFile | None:
    """What a listing said of the path, or else what the shard that holds it says."""
    if isinstance(path, FarPath) and path.file:
        return path.file
    for name in possible_shards(text := str(path)):
        shard = None
        with suppress(FileNotFoundError, IsADirectoryError):  # A real folder may have such a name too.
            shard = describe_file(name)
        if shard:
            contents, member = contents_of(shard), text[len(name) + 1 :].replace(os.sep, "/")
            if member not in contents.members:
                raise OSError(errno.EIO if contents.damage else errno.ENOENT, contents.damage or "no such file")
            return contents.file(member)
    return None
