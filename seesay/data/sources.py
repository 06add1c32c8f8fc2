"""Find the photos in whatever a user names: a folder, a prefix in a store, a shard, or a pattern of shards."""

import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seesay.data.fetching import describe_file, path_of
from seesay.data.folders import Listing, PhotoFile, find_photos, is_photo_name, reason_for, require_folder
from seesay.data.patterns import (
    expand_braces,
    fixed_part,
    is_pattern,
    is_shard_name,
    matcher,
    numbered_as_shards,
    possible_shards,
)
from seesay.data.remote import DOWNLOADS_AT_ONCE, list_objects
from seesay.data.shards import Contents, contents_of
from seesay.errors import SeesayError
from seesay.urls import as_prefix, is_url

log = logging.getLogger(__name__)

_COMPRESSED = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


def holds_photos(path: Path) -> bool:
    """Whether it stands for many photos, as a folder does. A URL is judged by its name."""
    return not is_photo_name(path.name) if is_url(path) else is_shard_name(path) or os.path.isdir(path)  # noqa: PTH112


def is_present(source: Path) -> bool:
    """Asking a store could take a minute, so a URL always is."""
    return is_url(source) or (os.path.exists if is_shard_name(source) else os.path.isdir)(fixed_part(source))


def require_source(source: Path) -> None:
    """As far as can be told without asking a store."""
    if str(source).lower().endswith(_COMPRESSED) and not os.path.isdir(source):  # noqa: PTH112
        raise SeesayError(f"{source}: a compressed shard cannot be read by offset; decompress it to a .tar file")
    if not is_present(source):
        if is_shard_name(source) and not is_pattern(source):
            raise SeesayError(f"{source}: no such file")
        require_folder(fixed_part(source))


def list_source(source: Path, indexed: Iterable[str] = ()) -> Listing:
    """Opens nothing. The `archives` that are left are shards whose contents only a scan will tell.

    A tar file in a folder may be anything, such as a backup, so it counts only if it is numbered as shards are, or
    if some of the `indexed` photos are in it.
    """
    if is_pattern(source):
        found = _named_by(source)
    elif is_shard_name(source) and not os.path.isdir(source):  # noqa: PTH112
        found = _described([str(source)])
    else:
        found = _in_folder(source)
        if archives := [file.path for file in found.archives]:
            shards = numbered_as_shards(archives).union(*map(possible_shards, indexed))
            found.archives[:] = [file for file in found.archives if file.path in shards]
            if not (found.photos or found.archives):
                log.warning("To read the .tar files in %s as shards, name them: '%s*.tar'", source, as_prefix(source))
    listing = Listing(found.photos, found.unreadable)
    for shard in found.archives:
        if contents := Contents.saved(shard):
            listing.photos.extend(contents.files())
            listing.unreadable.extend([(shard.path, contents.damage)] if contents.damage else [])
        else:
            listing.archives.append(shard)
    return listing


def photos_in(paths: Iterable[Path]) -> list[Path]:
    """Replace each source with its photos, and keep anything else as given, in order."""
    expanded: list[Path] = []
    for entry in photos_and_shards(paths):
        if isinstance(entry, Path):
            expanded.append(entry)
            continue
        try:
            contents = contents_of(entry)
        except OSError as error:
            contents = Contents(entry, damage=reason_for(error))
        if contents.damage:
            warn_of_skipping(entry.path, contents.damage)
        expanded.extend(map(path_of, contents.files()))
    return expanded


def photos_and_shards(paths: Iterable[Path]) -> Iterator[Path | PhotoFile]:
    """As `photos_in`, with each shard that needs a scan left whole."""
    for path in paths:
        if not holds_photos(path):
            yield path
            continue
        require_source(path)
        listing = list_source(path)
        for unreadable, reason in listing.unreadable:
            warn_of_skipping(unreadable, reason)
        shards = set(listing.archives)
        for file in sorted([*listing.photos, *shards], key=lambda file: (file.shard or file.path, file.offset)):
            yield file if file in shards else path_of(file)


def warn_of_skipping(path: str, reason: str) -> None:
    log.warning("Skipped %r: %s", path, reason)


def _in_folder(folder: Path) -> Listing:
    if not is_url(folder):
        return find_photos(folder)
    try:
        return list_objects(str(folder))
    except OSError as error:
        reason = "no such folder" if isinstance(error, FileNotFoundError) else reason_for(error)
        raise SeesayError(f"{folder}: {reason}") from error


def _named_by(pattern: Path) -> Listing:
    if "*" not in str(pattern):
        return _described(expand_braces(str(pattern)))
    everything, fits = _in_folder(fixed_part(pattern)), matcher(str(pattern))
    # A listing of "." names its files "./x.tar".
    archives = [file._replace(path=file.path.removeprefix(f".{os.sep}")) for file in everything.archives]
    if not (shards := [file for file in archives if fits(file.path)]):
        raise SeesayError(f"{pattern}: no shard has such a name")
    return Listing([], [(path, why) for path, why in everything.unreadable if not is_photo_name(path)], shards)


def _described(shards: list[str]) -> Listing:
    def describe(shard: str) -> None:
        try:
            listing.archives.append(describe_file(shard))
        except OSError as error:
            listing.unreadable.append((shard, reason_for(error)))

    listing = Listing()
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as threads:
        list(threads.map(describe, shards))
    listing.unreadable.sort()
    listing.archives.sort()
    if not listing.archives:
        raise SeesayError(": ".join(listing.unreadable[0]))
    return listing
