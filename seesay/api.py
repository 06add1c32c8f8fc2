"""The Python API. The command line is a thin layer over it."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from seesay.align.scoring import SCORES, Query, Score
from seesay.data.folders import expand_paths
from seesay.detectors.regions import BOXES, Regions, pixel_box
from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.locations import PathLike, as_path, as_paths, default_index_folder
from seesay.model import Model
from seesay.results import (
    Alignment,
    Caption,
    Failure,
    IndexReport,
    MatchResult,
    RegionCaption,
    SearchResult,
    SentenceHit,
)
from seesay.retrieval.lookup import photo_regions
from seesay.retrieval.match import SentenceIndex
from seesay.retrieval.search import Library
from seesay.retrieval.store import INDEX_FILE, Store
from seesay.retrieval.update import update_index
from seesay.runtime.threads import small_products_on_one_thread

log = logging.getLogger(__name__)
Item = TypeVar("Item")

MAX_SENTENCE_CHARACTERS = 10_000
_BATCH, _FEW = 128, 32


class Seesay:
    """A model and an index. Both open when first needed; keep one of these for many calls.

    The methods for one input raise SeesayError when it is bad. Those for many give a result for each input, in
    order, with a Failure in the place of each bad photo.
    """

    def __init__(self, model: PathLike | None = None, index: PathLike | None = None, device: str | None = None) -> None:
        self.model = Model(as_path(model) if model else None, device)
        self.index_folder = as_path(index) if index else default_index_folder()
        self._store: Store | None = None
        self._library: Library | None = None

    def index(self, folder: PathLike) -> IndexReport:
        """Bring the index up to date with the photos under `folder`."""
        root = as_path(folder).resolve()
        if not root.is_dir():
            raise SeesayError(f"{folder}: {'not a folder' if root.exists() else 'no such folder'}")
        detector, store = self.model.detector, self._open_store(create=True)
        report = update_index(store, detector, root)
        if report.added:
            with store.reading():
                self._current_library(root).prepare()
        return report

    def search(self, query: str, folder: PathLike | None = None, k: int = 10, score: Score = "blend") -> SearchResult:
        """The `k` photos that fit `query` best. `folder` is indexed first, and only its photos are searched."""
        return next(self.search_many([query], folder, k, score))

    def search_many(
        self,
        queries: Sequence[str],
        folder: PathLike | None = None,
        k: int = 10,
        score: Score = "blend",
        update: bool = True,
    ) -> Iterator[SearchResult]:
        """With `update=False`, `folder` is searched as it was last indexed."""
        check_request(queries, "query", k, score)
        if folder is not None and update and (skipped := self.index(folder).skipped):
            log.warning("Skipped %d files in %s; the report of index() names them.", skipped, folder)
        store, root = self._open_store(create=False), None if folder is None else as_path(folder).resolve()

        def search_batch(batch: list[str]) -> list[SearchResult]:
            read = self.model.aligner.read(batch)
            threads = small_products_on_one_thread(self.model.device) if len(batch) < _FEW else nullcontext()
            with store.reading(), threads:
                return self._current_library(root).search(self.model.aligner, read, k, score)

        return (result for batch in _batches(queries) for result in search_batch(batch))

    def match(self, photo: PathLike, sentences: Sequence[str], k: int = 10, score: Score = "blend") -> MatchResult:
        """The `k` sentences that fit the photo best."""
        return _only(self._match([as_path(photo)], sentences, k, score))

    def match_many(
        self, paths: Iterable[PathLike], sentences: Sequence[str], k: int = 10, score: Score = "blend"
    ) -> Iterator[MatchResult | Failure]:
        """A path is a photo or a folder."""
        return self._match(expand_paths(as_paths(paths)), sentences, k, score)

    def align(self, photo: PathLike, sentence: str) -> Alignment:
        """Cut `sentence` into snippets, each with the box that it is about."""
        check_request([sentence], "sentence")
        return _only(self.align_many([(photo, sentence)]))

    def align_many(self, pairs: Iterable[tuple[PathLike, str]]) -> Iterator[Alignment | Failure]:
        for batch in _batches(pairs):
            paths = list(dict.fromkeys(as_path(path) for path, _ in batch))
            photos = dict(zip(paths, self._regions(paths), strict=True))
            problems = [
                _sentence_problem(sentence, "sentence") or (str(photo) if isinstance(photo, PhotoError) else None)
                for sentence, photo in ((sentence, photos[as_path(path)]) for path, sentence in batch)
            ]
            queries = iter(self.model.aligner.read([s for (_, s), bad in zip(batch, problems, strict=True) if not bad]))
            for (path, _), problem in zip(batch, problems, strict=True):
                name = os.fspath(path)
                yield (
                    Failure(name, problem)
                    if problem
                    else self._align(name, np.array([photos[as_path(path)]]), next(queries))
                )

    def caption(self, photo: PathLike, regions: bool = False, box: Sequence[float] | None = None) -> Caption:
        """A sentence about the photo. `regions` adds phrases for its main boxes, and `box` one for those pixels."""
        return _only(self._caption([as_path(photo)], regions, box))

    def caption_many(
        self, paths: Iterable[PathLike], regions: bool = False, box: Sequence[float] | None = None
    ) -> Iterator[Caption | Failure]:
        """A path is a photo or a folder."""
        return self._caption(expand_paths(as_paths(paths)), regions, box)

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._library = None

    def __enter__(self) -> Seesay:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _match(
        self, paths: list[Path], sentences: Sequence[str], k: int, score: Score
    ) -> Iterator[MatchResult | Failure]:
        check_request(sentences, "sentence", k, score)
        if not (distinct := list(dict.fromkeys(sentences))):
            raise UsageError("there are no sentences to match")
        index = None
        for path, photo in zip(paths, self._regions(paths), strict=True):
            if isinstance(photo, PhotoError):
                yield Failure(str(path), str(photo))
                continue
            index = index or SentenceIndex(self.model.aligner.read(distinct), self.model.aligner.blend, score)
            with small_products_on_one_thread(self.model.device):
                best = index.best(photo, k)
            yield MatchResult(str(path), [SentenceHit(distinct[row], fit) for row, fit in best])

    def _align(self, path: str, photo: Regions, query: Query) -> Alignment:
        aligner = self.model.aligner
        with small_products_on_one_thread(self.model.device):
            score = aligner.blend.rate([query], photo["codes"]).scores
            return Alignment(path, query.text, score.item(), aligner.snippets(query, photo, aligner.keys(photo))[0])

    def _caption(self, paths: list[Path], regions: bool, box: Sequence[float] | None) -> Iterator[Caption | Failure]:
        if box is not None and not (len(box) == 4 and np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]):
            raise UsageError("a box is X1,Y1,X2,Y2 in pixels, with X1 less than X2 and Y1 less than Y2")
        self.model.part("captioner")
        found = self._regions(paths) if box is None else self.model.detector.detect_with_box(paths, box)
        for batch in _batches(zip(paths, found, strict=True)):
            photos = np.array([photo for _, photo in batch if not isinstance(photo, PhotoError)])
            written = iter(
                self.model.captioner.caption(photos, regions, None if box is None else BOXES) if len(photos) else []
            )
            for path, photo in batch:
                if isinstance(photo, PhotoError):
                    yield Failure(str(path), str(photo))
                    continue
                sentence, phrases = next(written)
                boxes = [RegionCaption(pixel_box(photo, n), float(photo["scores"][n]), text) for n, text in phrases]
                yield Caption(str(path), sentence, boxes)

    def _regions(self, paths: Sequence[Path]) -> Iterator[np.void | PhotoError]:
        store = self._open_store(create=False) if (self.index_folder / INDEX_FILE).is_file() else None
        return photo_regions(paths, self.model.detector, store)

    def _open_store(self, create: bool) -> Store:
        self._store = self._store or Store(self.index_folder, create)
        return self._store

    def _current_library(self, folder: Path | None) -> Library:
        store, library = self._open_store(create=False), self._library
        if library is None or (library.state, library.folder) != (store.state(), folder):
            library = self._library = Library(store, self.model.detector, folder)
        return library


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, _BATCH)), [])


def _only(results: Iterator[Item | Failure]) -> Item:
    if isinstance(result := next(results), Failure):
        raise PhotoError(result.error)
    return result


def _sentence_problem(sentence: str, kind: str) -> str | None:
    if len(sentence) > MAX_SENTENCE_CHARACTERS:
        return f"the {kind} {sentence[:20]!r}... is longer than the limit of {MAX_SENTENCE_CHARACTERS} characters"
    return None if sentence.strip() else f"the {kind} is empty"


def check_request(sentences: Sequence[str], kind: str, k: int = 1, score: str = "blend") -> None:
    if isinstance(sentences, str):
        raise UsageError(f"give a list with a string for each {kind}, not one string")
    if problem := next(filter(None, (_sentence_problem(sentence, kind) for sentence in sentences)), None):
        raise UsageError(problem)
    if k < 1:
        raise UsageError("k must be at least 1")
    if score not in SCORES:
        raise UsageError(f"unknown score {score!r}; choose from {', '.join(SCORES)}")
