"""What may be shown, by id: the photos and folders under one root, and uploads. No request names a path."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from starlette.exceptions import HTTPException

from seesay.api import Seesay
from seesay.data.fetching import current_file
from seesay.data.folders import PhotoFile
from seesay.data.photos import read_photo
from seesay.errors import PhotoError
from seesay.locations import as_path
from seesay.retrieval.filters import Filter
from seesay.retrieval.store import Store
from seesay.urls import as_prefix, is_url
from seesay.web.answers import Folder, Photo
from seesay.web.pictures import version
from seesay.web.uploads import Uploads

_EVERY_PHOTO = 2**31
_SIZES_KEPT = 4096
_SIZE_OF_A_LOST_PHOTO = (4, 3)


@dataclass(frozen=True)
class Source:
    """A photo's file, and its `path` in answers: for an upload, the name that it came with."""

    id: str
    file: str
    path: str

    @property
    def is_upload(self) -> bool:
        return self.file != self.path

    @contextmanager
    def opened(self) -> Iterator[str]:
        """Yields the file. Errors about it name `path` instead."""
        try:
            yield self.file
        except PhotoError as error:
            raise PhotoError(str(error).replace(self.file, self.path)) from error


class Gallery:
    def __init__(self, app: Seesay, root: Path | None, uploads: Uploads) -> None:
        self.root, self._app, self._uploads = root, app, uploads
        self._store = Store(app.index_folder, create=True)
        self._size = lru_cache(_SIZES_KEPT)(self._find_size)
        self._folders: dict[str, Path] = {}

    def source(self, photo_id: str) -> Source:
        if upload := self._uploads.get(photo_id):
            return Source(photo_id, str(upload.file), upload.name)
        path = self._app.photo_path(photo_id)
        if path is None or not self._is_inside(path):
            raise HTTPException(404, "no photo has this id; it has left the index, or was an upload that has expired")
        return Source(photo_id, path, path)

    def describe(self, source: Source) -> Photo:
        upload, edition = self._uploads.get(source.id), self.version(source)
        size = upload.size if upload else self._size(source.file, edition)
        url = f"/api/photos/{source.id}"
        return Photo(source.path, source.id, size, f"{url}/thumbnail?v={edition}", f"{url}/picture?v={edition}")

    def version(self, source: Source) -> str:
        return version(source.file, self._indexed_file)

    def describe_paths(self, paths: Iterable[str]) -> dict[str, Photo]:
        """Leaves out a photo that has just left the index, or was reached by a link out of the root."""
        with self._store.reading():
            ids = {path: self._store.photo_id(path) for path in paths if self._is_inside(path)}
        return {path: self.describe(Source(id_, path, path)) for path, id_ in ids.items() if id_}

    def folder(self, folder_id: str | None) -> Path | None:
        """With no id, the root."""
        if not folder_id:
            return self.root
        if folder_id not in self._folders:
            self.folders()
        if not (folder := self._folders.get(folder_id)):
            raise HTTPException(404, "no folder has this id")
        return folder

    def folders(self) -> list[Folder]:
        """Those below the root, each with its photos at any depth."""
        counts = Counter(map(os.path.dirname, self._app.photos(self.root, limit=_EVERY_PHOTO)))
        if not counts:
            return []
        totals: Counter[Path] = Counter()
        for parent, count in counts.items():
            totals.update(dict.fromkeys((as_path(parent), *as_path(parent).parents), count))
        shared = [folder for folder, count in totals.items() if count == counts.total() and folder.parts]
        top = self.root or max(shared, key=lambda folder: len(folder.parts), default=None)
        # Disks and stores have no folder in common, so theirs go by their full names.
        names = {f: f.relative_to(top).as_posix() for f in totals if top in f.parents} if top else _full_names(totals)
        found = {_folder_id(folder): folder for folder in sorted(names)}
        self._folders = found
        return [Folder(id_, names[folder], totals[folder]) for id_, folder in found.items()]

    def count(self) -> int:
        with self._store.reading():
            return self._store.count(Filter(self.root))

    def close(self) -> None:
        self._store.close()

    def _indexed_file(self, path: str) -> PhotoFile | None:
        with self._store.reading():
            return self._store.photo_file(path)

    def _is_inside(self, path: str) -> bool:
        return self.root is None or path.startswith(as_prefix(self.root))

    def _find_size(self, path: str, _edition: str) -> tuple[int, int]:
        """From the index, which saves opening the photo unless it has changed."""
        store, detector = self._store, self._app.model.detector
        file = self._indexed_file(path) if is_url(path) else current_file(Path(path))
        with store.reading():
            if file and (row := store.id_if_current(file, detector.fingerprint)):
                width, height = store.regions([row], detector.record)["size"][0]
                return int(width), int(height)
        try:
            return read_photo(as_path(path), min_side=1).size
        except PhotoError:
            return _SIZE_OF_A_LOST_PHOTO


def _full_names(folders: Iterable[Path]) -> dict[Path, str]:
    return {folder: folder.as_posix() for folder in folders if len(folder.parts) > 1}


def _folder_id(folder: Path) -> str:
    return hashlib.blake2b(os.fsencode(folder), digest_size=8).hexdigest()
