"""Find the photos that an annotation file names."""

import os
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from seesay.data.folders import PHOTO_EXTENSIONS

_USUAL_FOLDERS = (
    *("images", "Images", "Flicker8k_Dataset", "Flickr8k_Dataset/Flicker8k_Dataset"),
    *("flickr30k-images", "flickr30k_images", "."),
)
_NAMES_TRIED_ELSEWHERE = 100


class PhotoFinder:
    """Lists each folder once."""

    def __init__(self) -> None:
        self._files = cache(_files_by_spelling)

    def find(self, folder: Path, name: str) -> str | None:
        """The letter case may differ and the extension be left out, where that fits only one file."""
        within, slash, base = name.replace("\\", "/").rpartition("/")
        files = self._files(folder, within + slash)
        return files.get(base) or files.get(_folded(base))

    def folder_of(self, names: Sequence[str], near: Path, split_tag: str | None) -> Path | None:
        """The first of the usual folders that holds any of the photos, or else any folder in `near` that does."""
        for folder in usual_folders(near, split_tag):
            if folder.is_dir() and any(self.find(folder, name) for name in names):
                return folder
        subfolders = sorted(near.glob("*/"), key=lambda folder: (split_tag or "") not in folder.name)
        tried = names[:_NAMES_TRIED_ELSEWHERE]
        return next((folder for folder in subfolders if any(self.find(folder, name) for name in tried)), None)


def usual_folders(near: Path, split_tag: str | None) -> list[Path]:
    roots = [near.parent, near] if near.name == "annotations" else [near, near.parent]
    names = [*([split_tag, f"images/{split_tag}"] if split_tag else []), *_USUAL_FOLDERS]
    return [root / name for root in roots for name in names]


def _files_by_spelling(folder: Path, within: str) -> dict[str, str | None]:
    try:
        with os.scandir(os.path.normpath(folder / within)) as scan:
            exact = {entry.name: entry.path for entry in scan if entry.is_file()}
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    loose: dict[str, str | None] = {}
    for name, path in exact.items():
        if (folded := _folded(name)).endswith(PHOTO_EXTENSIONS):
            for spelling in (folded, folded.rpartition(".")[0]):
                loose[spelling] = None if spelling in loose else path
    return loose | exact


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
