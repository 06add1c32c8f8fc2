"""Find the photos under a folder, without opening any."""

import logging
import os
import stat
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

from seesay.errors import SeesayError

log = logging.getLogger(__name__)

RAW_EXTENSIONS = (
    *(".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf"),
    *(".rw2", ".rwl", ".pef", ".srw", ".3fr", ".iiq", ".erf", ".mef", ".mos", ".dcr", ".kdc"),
)
PHOTO_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    *(".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *(".heic", ".heif", ".hif"),
    *RAW_EXTENSIONS,
)
SHARD_EXTENSION = ".tar"

# Trash and thumbnail stores whose names do not start with a dot, in lower case.
_SYSTEM_FOLDERS = frozenset(
    {
        "#recycle",
        "#snapshot",
        "$recycle.bin",
        "@eadir",
        "@recently-snapshot",
        "@recycle",
        "@__thumb",
        "__macosx",
        "ipod photo cache",
        "lost+found",
        "network trash folder",
        "recycler",
        "system volume information",
        "thumbnails",
        "thumbs",
    }
)
_PREVIEW_FOLDER_ENDINGS = (".lrdata", ".lrcat-data")

# Apple Photos, iPhoto, Aperture and Capture One keep several renderings of each photo beside the original.
_LIBRARY_ENDINGS = (
    *(".photoslibrary", ".photolibrary", ".migratedphotolibrary"),
    *(".aplibrary", ".migratedaplibrary", ".cocatalog"),
)
_ORIGINALS_IN_A_LIBRARY = ("originals", "masters")


class PhotoFile(NamedTuple):
    """A photo in a `shard` starts at `offset` in it."""

    path: str
    size: int
    mtime_ns: int
    shard: str = ""
    offset: int = 0


@dataclass(frozen=True)
class Listing:
    """`unreadable` holds (path of a folder or file, reason), and `archives` the tar files."""

    photos: list[PhotoFile] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)
    archives: list[PhotoFile] = field(default_factory=list)


def find_photos(folder: Path) -> Listing:
    """Every photo at any depth, sorted, by paths that begin with `folder` as given.

    Links are followed, and each real folder is listed once, by the path with the fewest links in it.
    """
    require_folder(folder)
    listing = Listing()
    visited: set[tuple[int, int] | str] = set()
    pending = deque([os.fspath(folder)])
    while pending:
        current = pending.popleft()
        try:
            identity = _identity(current)
            if identity in visited:
                continue
            visited.add(identity)
            with os.scandir(current) as scan:
                entries = list(scan)
        except OSError as error:
            listing.unreadable.append((current, reason_for(error)))
            continue
        if os.path.abspath(current).lower().endswith(_LIBRARY_ENDINGS):  # noqa: PTH100
            entries = [entry for entry in entries if entry.name.lower() in _ORIGINALS_IN_A_LIBRARY]
        for subfolder in sorted(_record_files(entries, listing), key=attrgetter("name")):
            # Links wait until every real folder has been seen.
            (pending.append if subfolder.is_symlink() else pending.appendleft)(subfolder.path)
    listing.photos.sort(key=itemgetter(0))
    listing.unreadable.sort()
    listing.archives.sort()
    return listing


def expand_paths(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder with its photos, and keep anything else as given, in order."""
    expanded: list[Path] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises under a forbidden parent)
            listing = find_photos(path)
            expanded.extend(Path(photo.path) for photo in listing.photos)
            for unreadable, reason in listing.unreadable:
                log.warning("Skipped %r: %s", unreadable, reason)
        else:
            expanded.append(path)
    return expanded


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_EXTENSIONS)


def is_passed_over(relative_path: str) -> bool:
    """Whether a walk would never reach this file, for listings that are flat."""
    *folders, name = relative_path.lower().split("/")
    return name.startswith(".") or any(folder.startswith(".") or _is_system_folder(folder) for folder in folders)


def require_folder(folder: Path) -> None:
    try:
        mode = Path(folder).stat().st_mode
    except FileNotFoundError:
        raise SeesayError(f"{folder}: no such folder") from None
    except OSError as error:
        raise SeesayError(f"{folder}: {reason_for(error)}") from error
    if not stat.S_ISDIR(mode):
        raise SeesayError(f"{folder}: not a folder")


def _identity(folder: str) -> tuple[int, int] | str:
    status = Path(folder).stat()
    # Some network drives give every folder the inode number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def _record_files(entries: list[os.DirEntry[str]], listing: Listing) -> list[os.DirEntry[str]]:
    """Add one folder's files to the listing, and return the subfolders worth entering."""
    subfolders = []
    for entry in entries:
        name = entry.name.lower()
        if name[0] == ".":
            continue
        try:
            if entry.is_dir():
                if not _is_system_folder(name):
                    subfolders.append(entry)
            elif name.endswith(PHOTO_EXTENSIONS):
                status = entry.stat()
                if stat.S_ISREG(status.st_mode):
                    listing.photos.append(PhotoFile(entry.path, status.st_size, status.st_mtime_ns))
                else:
                    listing.unreadable.append((entry.path, "not a regular file"))
            elif name.endswith(SHARD_EXTENSION) and entry.is_file():
                status = entry.stat()
                listing.archives.append(PhotoFile(entry.path, status.st_size, status.st_mtime_ns))
            elif entry.is_symlink():
                entry.stat()  # A dead link may stand for a folder on an unplugged drive: say so.
        except OSError as error:
            is_dead_link = isinstance(error, FileNotFoundError) and entry.is_symlink()
            listing.unreadable.append((entry.path, "broken link" if is_dead_link else reason_for(error)))
    return subfolders


def _is_system_folder(name: str) -> bool:
    return name in _SYSTEM_FOLDERS or name.endswith(_PREVIEW_FOLDER_ENDINGS)


def reason_for(error: OSError) -> str:
    return "no such file" if isinstance(error, FileNotFoundError) else (error.strerror or str(error)).lower()
