"""The Python API. The command line is a thin layer over it."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

import numpy as np

from seesay import checks
from seesay.align.scoring import Query, Score
from seesay.captioning import CaptionRequest, caption_photos
from seesay.checks import Wording
from seesay.data.sources import photos_in, require_source
from seesay.detectors.regions import BOXES, Regions
from seesay.errors import PhotoError, UsageError
from seesay.locations import PathLike, as_path, as_paths, default_index_folder, resolved
from seesay.model import Model
from seesay.results import (
    Alignment,
    Caption,
    Failure,
    IndexInfo,
    IndexReport,
    MatchResult,
    SearchResult,
    SentenceHit,
)
from seesay.retrieval.filters import DateLike, Filter, between
from seesay.retrieval.lookup import indexed_file, indexed_folder, photo_regions
from seesay.retrieval.search import Library
from seesay.retrieval.sentences import sentence_index
from seesay.retrieval.store import INDEX_FILE, Store
from seesay.retrieval.terms import Example, Terms
from seesay.retrieval.update import Progress, update_index
from seesay.retrieval.upkeep import describe, forget_folder
from seesay.runtime.batches import in_batches, one_ahead
from seesay.runtime.device import core_count
from seesay.runtime.threads import small_products_on_one_thread

if TYPE_CHECKING:
    from seesay.cluster import Cluster

log = logging.getLogger(__name__)
Item = TypeVar("Item")

_BATCH, _QUERIES_A_CORE = 128, 8


class Seesay:
    """A model and an index. Both open when first needed; keep one of these for many calls, from any threads.

    The methods for one input raise SeesayError when it is bad. Those for many give a result for each input, in
    order, with a Failure in the place of each bad photo.
    """

    def __init__(self, model: PathLike | None = None, index: PathLike | None = None, device: str | None = None) -> None:
        self.model = Model(as_path(model) if model else None, device)
        self.index_folder = as_path(index) if index else default_index_folder()
        self._device_asked_for = device
        self._store: Store | None = None
        self._library: Library | None = None
        self._opening = threading.RLock()

    def index(
        self,
        folder: PathLike,
        progress: Progress | None = None,
        stop: threading.Event | None = None,
        *,
        ray: str | None = None,
    ) -> IndexReport:
        """Bring the index up to date with the photos under `folder`.

        `progress(done, total)` counts the folder's photos, those already indexed among them. Setting `stop` ends
        the run early, and the next one goes on from there. `ray` is the address of a Ray cluster to do the
        work, or "local".
        """
        require_source(root := as_path(folder))
        cluster = None if ray is None else self._cluster(ray)
        detector, store = self.model.detector, self._open_store(create=True)
        report = update_index(
            store, detector, resolved(root), progress, stop, cluster.indexer(store) if cluster else None
        )
        if not (stop and stop.is_set()):
            self._open_library().prepare(lambda: self.model.aligner, stop)
        return report

    def info(self) -> IndexInfo:
        detector = self.model.part("detector")
        return describe(self._open_store(), detector.fingerprint, detector.reads)

    def forget(self, folder: PathLike) -> int:
        """Take the photos under `folder`, which need not exist, out of the index. Returns how many there were."""
        if not os.fspath(folder):
            raise UsageError("name the folder to forget")
        return forget_folder(self._open_store(), self._indexed_folder(folder))

    def photos(
        self,
        folder: PathLike | None = None,
        after: DateLike | None = None,
        before: DateLike | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> list[str]:
        """The indexed photos' paths, newest first by date taken."""
        dates = between(after, before)
        if offset < 0 or limit < 0:
            raise UsageError("offset and limit must be 0 or more")
        if not (store := self._store_if_any()):
            return []
        with store.reading():
            return store.newest_first(self._within(folder, dates), offset, limit)

    def photo_id(self, path: PathLike) -> str | None:
        """A URL-safe name for an indexed file. It lasts until the index sees the file move or its content change."""
        if not (store := self._store_if_any()) or "\0" in os.fspath(path):
            return None
        with store.reading():
            return store.photo_id(str(indexed_file(store, as_path(path))))

    def photo_path(self, photo_id: str) -> str | None:
        if not (store := self._store_if_any()):
            return None
        with store.reading():
            return store.photo_path(photo_id)

    def search(
        self,
        query: str = "",
        folder: PathLike | None = None,
        k: int = 10,
        score: Score = "blend",
        *,
        like: PathLike | None = None,
        box: Sequence[float] | None = None,
        plus: Sequence[str] = (),
        minus: Sequence[str] = (),
        after: DateLike | None = None,
        before: DateLike | None = None,
        update: bool = True,
    ) -> SearchResult:
        """The `k` photos that best fit `query`, the photo `like` (or a `box` in it) and the `plus` texts, and least
        fit the `minus` texts. `after` and `before` are inclusive. Only the photos under `folder` are searched, and
        it is indexed first unless `update` is false."""
        results = self.search_many(
            [query], folder, k, score, update, like=like, box=box, plus=plus, minus=minus, after=after, before=before
        )
        return next(results)

    def search_many(
        self,
        queries: Sequence[str],
        folder: PathLike | None = None,
        k: int = 10,
        score: Score = "blend",
        update: bool = True,
        *,
        like: PathLike | None = None,
        box: Sequence[float] | None = None,
        plus: Sequence[str] = (),
        minus: Sequence[str] = (),
        after: DateLike | None = None,
        before: DateLike | None = None,
    ) -> Iterator[SearchResult]:
        """As `search`. The other arguments apply to every query."""
        checks.check_terms(queries, like, box, plus, minus)
        checks.check_ranking(k, score)
        dates = between(after, before)
        self.model.check_can_rank(score)
        example = None if like is None else self._example(as_path(like), box)
        if folder is not None and update:
            if skipped := self.index(folder).skipped:
                log.warning("Skipped %d files in %s; the report of index() names them.", skipped, folder)
            folder = resolved(as_path(folder))
        library, wanted = self._open_library(), self._within(folder, dates)
        added, subtracted = (tuple(self._read(texts, "query")) for texts in (plus, minus))

        def read_batch(batch: list[str]) -> list[Terms]:
            read = iter(self._read([text for text in batch if not checks.is_blank(text)], "query"))
            return [Terms(None if checks.is_blank(text) else next(read), example, added, subtracted) for text in batch]

        batches = one_ahead(read_batch, list(in_batches(queries, _QUERIES_A_CORE * core_count())))
        return (
            hits for terms in batches for hits in library.search(self.model.aligner, terms, k, score, wanted=wanted)
        )

    def match(self, photo: PathLike, sentences: Sequence[str], k: int = 10, score: Score = "blend") -> MatchResult:
        """The `k` sentences that fit the photo best."""
        return _only(self._match([as_path(photo)], sentences, k, score))

    def match_many(
        self, paths: Iterable[PathLike], sentences: Sequence[str], k: int = 10, score: Score = "blend"
    ) -> Iterator[MatchResult | Failure]:
        """A path is a photo or a folder."""
        return self._match(photos_in(as_paths(paths)), sentences, k, score)

    def align(self, photo: PathLike, sentence: str, beta: float | None = None) -> Alignment:
        """Cut `sentence` into snippets, each with the box that it is about. At `beta` 0 every word chooses its own
        box; higher values make longer snippets."""
        checks.check_sentences([sentence], "sentence")
        return _only(self.align_many([(photo, sentence)], beta))

    def align_many(
        self, pairs: Iterable[tuple[PathLike, str]], beta: float | None = None
    ) -> Iterator[Alignment | Failure]:
        checks.check_beta(beta)
        for batch in in_batches(pairs, _BATCH):
            paths = list(dict.fromkeys(as_path(path) for path, _ in batch))
            photos = dict(zip(paths, self._regions(paths), strict=True))
            problems = [
                "the sentence is empty" if checks.is_blank(sentence) else isinstance(photo, PhotoError) and str(photo)
                for sentence, photo in ((sentence, photos[as_path(path)]) for path, sentence in batch)
            ]
            read = self._read([s for (_, s), bad in zip(batch, problems, strict=True) if not bad], "sentence")
            queries = zip(read, self.model.aligner.look_up(read), strict=True)
            for (path, _), problem in zip(batch, problems, strict=True):
                name = os.fspath(path)
                yield (
                    Failure(name, problem)
                    if problem
                    else self._align(name, np.array([photos[as_path(path)]]), *next(queries), beta)
                )

    def caption(
        self, photo: PathLike, regions: bool = False, box: Sequence[float] | None = None, **wording: Unpack[Wording]
    ) -> Caption:
        """A sentence about the photo. `regions` adds phrases for its main boxes, and `box` one for those pixels."""
        return _only(self._caption([as_path(photo)], CaptionRequest.checked(regions, box, wording)))

    def caption_many(
        self,
        paths: Iterable[PathLike],
        regions: bool = False,
        box: Sequence[float] | None = None,
        *,
        ray: str | None = None,
        **wording: Unpack[Wording],
    ) -> Iterator[Caption | Failure]:
        """A path is a photo or a folder."""
        request = CaptionRequest.checked(regions, box, wording)
        if ray is None:
            return self._caption(photos_in(as_paths(paths)), request)
        return self._cluster(ray).caption(as_paths(paths), request, self._store_if_any())

    def export(self, file: PathLike, folder: PathLike | None = None, captions: bool = False) -> int:
        """Write the indexed photos' vectors and boxes, and perhaps `captions`, as Parquet. Returns the rows."""
        from seesay.export.index_table import export_index

        return export_index(self._open_store(), self.model, self._within(folder, Filter()), as_path(file), captions)

    def close(self) -> None:
        with self._opening:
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
        checks.check_sentences(sentences, "sentence")
        checks.check_ranking(k, score)
        if not (distinct := list(dict.fromkeys(sentences))):
            raise UsageError("there are no sentences to match")
        self.model.check_can_rank(score)
        texts = [checks.cut_to_limit(sentence, "sentence") for sentence in distinct]
        index, device = None, self.model.device
        with ExitStack() as opened:
            for batch in in_batches(zip(paths, self._regions(paths), strict=True), _BATCH):
                rankings = []
                if codes := [photo["codes"] for _, photo in batch if not isinstance(photo, PhotoError)]:
                    index = index or opened.enter_context(sentence_index(texts, self.model.aligner, score, device))
                    rankings = index.best_for_each(stacked := np.stack(codes), self.model.aligner.traits(stacked), k)
                for path, photo in batch:
                    if isinstance(photo, PhotoError):
                        yield Failure(str(path), str(photo))
                    else:
                        yield MatchResult(str(path), [SentenceHit(distinct[row], fit) for row, fit in rankings.pop(0)])

    def _align(self, path: str, photo: Regions, query: Query, meanings: np.ndarray, beta: float | None) -> Alignment:
        aligner = self.model.aligner
        with small_products_on_one_thread(self.model.device):
            score = aligner.rate([query], photo["codes"]).scores
            snippets = aligner.snippets(query, photo, aligner.keys(photo), beta, meanings)[0]
        return Alignment(path, query.text, score.item(), snippets)

    def _caption(self, paths: list[Path], request: CaptionRequest) -> Iterator[Caption | Failure]:
        self.model.part("captioner")
        yield from caption_photos(self.model, paths, request, self._regions(paths))

    def _cluster(self, address: str) -> Cluster:
        from seesay.cluster import Cluster

        return Cluster(address, self.model, self._device_asked_for)

    def _read(self, texts: Sequence[str], kind: str) -> list[Query]:
        return self.model.aligner.read([checks.cut_to_limit(text, kind) for text in texts]) if texts else []

    def _example(self, path: Path, box: Sequence[float] | None) -> Example:
        photo = next(self._regions([path]) if box is None else self.model.detector.detect_with_box([path], box))
        if isinstance(photo, PhotoError):
            raise photo
        return Example.of(photo, 0 if box is None else BOXES)

    def _regions(self, paths: Sequence[Path]) -> Iterator[np.void | PhotoError]:
        return photo_regions(paths, self.model.detector, self._store_if_any())

    def _within(self, folder: PathLike | None, dates: Filter) -> Filter:
        return dates if folder is None else dates._replace(folder=self._indexed_folder(folder))

    def _indexed_folder(self, folder: PathLike) -> Path:
        if "\0" in os.fspath(folder):
            raise UsageError("a folder's name cannot have a NUL in it")
        with (store := self._open_store()).reading():
            return indexed_folder(store, as_path(folder))

    def _store_if_any(self) -> Store | None:
        return self._open_store() if self._store or (self.index_folder / INDEX_FILE).is_file() else None

    def _open_store(self, create: bool = False) -> Store:
        with self._opening:
            self._store = self._store or Store(self.index_folder, create)
            return self._store

    def _open_library(self) -> Library:
        store, detector = self._open_store(), self.model.detector
        with self._opening:
            self._library = self._library or Library(store, detector)
            return self._library


def _only(results: Iterator[Item | Failure]) -> Item:
    if isinstance(result := next(results), Failure):
        raise PhotoError(result.error)
    return result
