"""FAISS narrows a library to the photos worth scoring in full, by their whole-photo and region vectors.

Up to EXACT_PHOTOS are searched flat. More are searched in a compressed form that is kept in a file beside the
index. The file is only a cache: photos that it lacks are searched flat until there are enough to add.
"""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import faiss
import numpy as np

from seesay.detectors.regions import BOXES
from seesay.locations import replacing
from seesay.progress import progress_bar

EXACT_PHOTOS = 1200
GPU_MOST_NEIGHBOURS = 2048
_REGIONS_A_PHOTO = 3
"""Region hits asked for, for each photo wanted: one photo's regions often come up together."""
_PHOTOS_A_BATCH = 1024

ReadCodes = Callable[[np.ndarray], np.ndarray]
"""From ids to codes (photos, regions, width)."""


class Shortlist:
    """`allowed` says, for every id up to the newest, whether to search it. It may differ with each search."""

    def __init__(self, everything: Callable[[], np.ndarray], read: ReadCodes, file: Path, gpu: bool) -> None:
        """`everything` gives all the index's ids as they are now, which the file covers."""
        self._everything, self._read, self._file, self._gpu = everything, read, file, gpu
        self._compressed: _Shelf | None = None
        self._flat: _Shelf | None = None

    def prepare(self, allowed: np.ndarray) -> None:
        """Bring the file up to date, if the library is large enough to have one."""
        if np.count_nonzero(allowed) > EXACT_PHOTOS:
            self._compressed = _up_to_date(self._compressed, self._file, self._everything(), self._read)

    def candidates(self, vectors: np.ndarray, count: int, allowed: np.ndarray) -> list[np.ndarray]:
        """For each query vector, sorted ids: the `count` best photos, and those with the best regions."""
        found, rest = [], allowed
        if np.count_nonzero(allowed) > EXACT_PHOTOS:
            compressed = self._compressed_shelf(allowed)
            found += compressed.search(vectors, count, allowed)
            rest = compressed.lacking(allowed)
        if rest.any():
            flat = self._flat_shelf(rest)
            found += flat.search(vectors, count, rest)
        return [np.unique(np.concatenate(per_query)) for per_query in zip(*found, strict=True)]

    def _compressed_shelf(self, allowed: np.ndarray) -> "_Shelf":
        if self._compressed is None:
            self._compressed = _up_to_date(None, self._file, self._everything(), self._read)
        if np.count_nonzero(lacking := self._compressed.lacking(allowed)) > EXACT_PHOTOS:
            self._compressed.add(np.flatnonzero(lacking), self._read)
        return self._compressed

    def _flat_shelf(self, wanted: np.ndarray) -> "_Shelf":
        lacking = np.flatnonzero(self._flat.lacking(wanted) if self._flat else wanted)
        if self._flat is None or len(self._flat.ids) + len(lacking) > 2 * EXACT_PHOTOS:
            self._flat = _Shelf.flat(np.flatnonzero(wanted), self._read)
        elif len(lacking):
            self._flat.add(lacking, self._read)
        if self._gpu and len(lacking):
            self._flat.copy_to_gpus()
        return self._flat


class _Shelf:
    """Photo n is row n of `photos`, and BOXES rows from n * BOXES of `boxes`."""

    def __init__(self, ids: np.ndarray, photos: faiss.Index, boxes: faiss.Index) -> None:
        self.ids, self.photos, self.boxes = ids, photos, boxes
        self._on_gpu: list[faiss.Index | None] = [None, None]
        self.unsaved = 0

    @classmethod
    def flat(cls, ids: np.ndarray, read: ReadCodes) -> "_Shelf":
        width = read(ids[:1]).shape[-1]
        shelf = cls(ids[:0], faiss.IndexFlatIP(width), faiss.IndexFlatIP(width))
        shelf.add(ids, read)
        return shelf

    @classmethod
    def compressed(cls, sample: np.ndarray) -> "_Shelf":
        """Whole photos keep their 8 bits a dimension; boxes get one."""
        width = sample.shape[-1]
        photos = faiss.index_factory(width, "SQ8_direct_signed", faiss.METRIC_INNER_PRODUCT)
        boxes = faiss.IndexPQFastScan(width, width // 4, 4, faiss.METRIC_INNER_PRODUCT)
        boxes.pq.cp.min_points_per_centroid = 1
        boxes.train(sample[:, 1:].reshape(-1, width).astype(np.float32))
        return cls(np.empty(0, np.int64), photos, boxes)

    def copy_to_gpus(self) -> None:
        if faiss.get_num_gpus():
            self._on_gpu = [faiss.index_cpu_to_all_gpus(index) for index in (self.photos, self.boxes)]

    def add(self, ids: np.ndarray, read: ReadCodes) -> None:
        for start in progress_bar("Preparing the index for search", range(0, len(ids), _PHOTOS_A_BATCH)):
            codes = read(batch := ids[start : start + _PHOTOS_A_BATCH])
            self.photos.add(codes[:, 0].astype(np.float32))
            self.boxes.add(codes[:, 1:].astype(np.float32).reshape(-1, codes.shape[-1]))
            self.ids = np.concatenate([self.ids, batch])
            self.unsaved += len(batch)

    def lacking(self, wanted: np.ndarray) -> np.ndarray:
        lacking = wanted.copy()
        lacking[self.ids[self.ids < len(wanted)]] = False
        return lacking

    def search(self, vectors: np.ndarray, count: int, wanted: np.ndarray) -> list[list[np.ndarray]]:
        # A file that another process wrote may have ids that are newer than this view of the index.
        allowed = wanted.take(self.ids, mode="clip") & (self.ids < len(wanted))
        if not allowed.any():
            return []
        kinds = zip(
            (self.photos, self.boxes),
            self._on_gpu,
            (1, BOXES),
            (count, count * _REGIONS_A_PHOTO),
            strict=True,
        )
        return [
            [self.ids[rows] for rows in _nearest_allowed(index, on_gpu, vectors, hits, rows_a_photo, allowed)]
            for index, on_gpu, rows_a_photo, hits in kinds
        ]


def _nearest_allowed(
    index: faiss.Index,
    on_gpu: faiss.Index | None,
    vectors: np.ndarray,
    hits: int,
    rows_a_photo: int,
    allowed: np.ndarray,
) -> list[np.ndarray]:
    """The photos of each vector's best `hits` allowed rows. Filters here, since a GPU ignores FAISS's selectors."""
    asked = int(hits / max(allowed.mean(), 1e-9))
    while True:
        asked = min(asked, index.ntotal)
        searched = on_gpu if on_gpu is not None and asked <= GPU_MOST_NEIGHBOURS else index
        photos = (rows[rows >= 0] // rows_a_photo for rows in searched.search(vectors, asked)[1])
        found = [rows[allowed[rows]][:hits] for rows in photos]
        if asked == index.ntotal or min(map(len, found)) == hits:
            return found
        asked *= 4


def _up_to_date(shelf: _Shelf | None, file: Path, ids: np.ndarray, read: ReadCodes) -> _Shelf:
    shelf = shelf or _load(file)
    if shelf is None or len(np.setxor1d(ids, shelf.ids, assume_unique=True)) > len(shelf.ids):
        shelf = _Shelf.compressed(read(ids[np.linspace(0, len(ids) - 1, 256).astype(int)]))
    missing = np.setdiff1d(ids, shelf.ids, assume_unique=True)
    if len(missing) + shelf.unsaved > min(EXACT_PHOTOS, len(shelf.ids)):
        shelf.add(missing, read)
        shelf.unsaved = 0
        with suppress(OSError), replacing(file) as scratch:
            np.savez(
                scratch,
                ids=shelf.ids,
                photos=faiss.serialize_index(shelf.photos),
                boxes=faiss.serialize_index(shelf.boxes),
            )
    return shelf


def _load(file: Path) -> _Shelf | None:
    try:
        with np.load(file) as arrays:
            return _Shelf(arrays["ids"], *(faiss.deserialize_index(arrays[name]) for name in ("photos", "boxes")))
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None
