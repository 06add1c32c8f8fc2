"""Name a photo's sidecar `x.txt` where that can mean no other photo, and `x.jpg.txt` where it could.

Names depend on the photos in the folder and not on those in the run, so separate runs agree.
"""

import os
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

from seesay.data.folders import PHOTO_EXTENSIONS, RAW_EXTENSIONS


class SidecarNames:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._claims = cache(_claims)

    def txt(self, photo: Path) -> Path:
        return photo.with_suffix(".txt") if len(self._sharing_stem(photo)) == 1 else _full_name(photo, ".txt")

    def xmp(self, photo: Path) -> Path:
        """Lightroom reads `x.xmp`, for RAW files. darktable and digiKam read `x.jpg.xmp`. One in use comes first."""
        short, full = photo.with_suffix(".xmp"), _full_name(photo, ".xmp")
        if in_use := _existing(full):
            return in_use
        sharing = self._sharing_stem(photo)
        if _is_raw(photo.name) and sum(_is_raw(name) or name == _folded(photo.stem) for name in sharing) == 1:
            return _existing(short) or short
        return (len(sharing) == 1 and _existing(short)) or full

    def _sharing_stem(self, photo: Path) -> list[str]:
        """The photos whose sidecar could be named after this one's stem. None, if it is not named as a photo."""
        is_listed = photo.suffix.lower() in PHOTO_EXTENSIONS
        return self._claims(photo.parent)[_folded(photo.stem)] if is_listed else []


def _claims(folder: Path) -> dict[str, list[str]]:
    claims = defaultdict(list)
    for file in folder.iterdir():
        if file.suffix.lower() in PHOTO_EXTENSIONS:
            for claimed in (file.stem, file.name):
                claims[_folded(claimed)].append(_folded(file.name))
    return claims


def _folded(name: str) -> str:
    """As the file systems of Windows, macOS and memory cards compare names."""
    return unicodedata.normalize("NFD", name).casefold()


def _full_name(photo: Path, suffix: str) -> Path:
    return photo.with_name(photo.name + suffix)


def _existing(xmp: Path) -> Path | None:
    return next((each for each in (xmp, xmp.with_suffix(".XMP")) if os.path.lexists(each)), None)


def _is_raw(name: str) -> bool:
    return name.lower().endswith(RAW_EXTENSIONS)
