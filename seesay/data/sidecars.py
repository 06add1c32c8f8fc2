"""A folder of photos, each with its captions in a `.txt` file beside it."""

import logging
from collections.abc import Mapping
from pathlib import Path

from seesay.data.annotations import Annotations, Entry
from seesay.data.dataset import first_few
from seesay.data.folders import expand_paths
from seesay.data.lines import read_lines
from seesay.data.splits import split_named
from seesay.errors import SeesayError

logger = logging.getLogger(__name__)


def find_sidecars(folder: Path) -> dict[Path, Path | None]:
    """Every photo under `folder`, with its `x.jpg.txt` or else its `x.txt`."""
    return {photo: _sidecar(photo) for photo in expand_paths([folder])}


def read_sidecars(folder: Path, sidecars: Mapping[Path, Path | None]) -> Annotations:
    """A caption a line. Subfolders give the split if every photo is in one that is named after a split."""
    annotations, uncaptioned = Annotations(folder, folder), []
    top_folders = {photo: photo.relative_to(folder).parts[0] for photo, sidecar in sidecars.items() if sidecar}
    is_split = all(map(split_named, set(top_folders.values())))
    for photo, sidecar in sidecars.items():
        try:
            lines = read_lines(sidecar) if sidecar else []
        except SeesayError as error:
            annotations.faults.append(str(error))
            continue
        annotations.entries += [Entry(str(photo), line, top_folders[photo] if is_split else None) for _, line in lines]
        if not lines:
            uncaptioned.append(photo.name)
    if uncaptioned:
        logger.warning("Left out %d photos with no caption in a .txt: %s", len(uncaptioned), first_few(uncaptioned))
    return annotations


def _sidecar(photo: Path) -> Path | None:
    names = (start + suffix for start in (photo.name, photo.stem) for suffix in (".txt", ".TXT"))
    return next(filter(Path.is_file, map(photo.with_name, names)), None)
