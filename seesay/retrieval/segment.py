"""Some photos of a large library, compressed. A segment needs no other, and is never changed once written."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial

import faiss
import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.scoring import summary_rows
from seesay.detectors.regions import BOXES, REGIONS
from seesay.retrieval.array_file import ArrayFile
from seesay.retrieval.estimate import (
    BoxHits,
    Candidates,
    Probe,
    box_rows,
    estimate,
    highest,
    whole_products,
)
from seesay.retrieval.inverted import Lists, ListWriter, from_bytes, to_bytes
from seesay.retrieval.source import marked
from seesay.runtime.batches import in_slices
from seesay.runtime.device import core_count

PHOTOS_SCANNED, BOXES_SCANNED = 500_000, 500_000
_MOST_SCANNED_UNDER_A_FILTER = 4
_PHOTOS_A_CANDIDATE, _BOXES_A_CANDIDATE = 12, 4
_PHOTOS_A_LIST, _BOXES_A_LIST = 2048, 1200
_PHOTOS_A_BATCH, _PHOTOS_SAMPLED = 128, 4608
_LABELS_A_PHOTO = 32
"""A region's label is its photo's row times this, plus its number. A filter is then one uint32 a photo."""
_SAMPLE_QUERIES, _SAMPLE_WORDS = 512, 4096
_SHARE_UNFORESEEN = 0.3


class Segment:
    def __init__(self, file: ArrayFile) -> None:
        self.file, self.ids = file, file.arrays["ids"]

    def scan(self, probe: Probe, count: int, among: float, wanted: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The labels and products of the best summaries, then of the best boxes. The more photos that the search is
        `among`, the smaller the share of each segment that it reads."""
        passing = None if wanted.all() else (-wanted.astype(np.int32)).view(np.uint8)
        summary = probe.for_summaries(len(self.file.arrays["photos mean"]))
        summary = summary if summary.any() else summary + 1  # All photos tie, and any of them will do.
        photos = self._photos.search(summary, count * _PHOTOS_A_CANDIDATE, PHOTOS_SCANNED / among, passing)
        if len(photos[0]) < min(count, int(np.count_nonzero(wanted))):
            photos = self._photos.search(summary, count * _PHOTOS_A_CANDIDATE, 1, passing)
        boxes = self._boxes.search(probe.region, count * _BOXES_A_CANDIDATE, BOXES_SCANNED / BOXES / among, passing)
        return [_only_wanted(*found, wanted) for found in (photos, boxes)]

    def judge(
        self, probe: Probe, photos: np.ndarray, boxes: np.ndarray, products: np.ndarray, typical_scale: float
    ) -> Candidates:
        """Estimate the photos that `scan` labelled, from their stored wholes and traits."""
        arrays = self.file.arrays
        rows, places = np.unique(np.concatenate([boxes, photos]) // _LABELS_A_PHOTO, return_inverse=True)
        hits = BoxHits(places[: len(boxes)], boxes % _LABELS_A_PHOTO, products)
        traits = from_bytes(arrays["traits"][rows], arrays["trait steps"])
        (of_wholes,) = whole_products([probe], arrays["wholes"][rows])
        return Candidates(
            self.ids[rows], estimate(probe, of_wholes, traits, hits, arrays["centre"], typical_scale), traits
        )

    @cached_property
    def _photos(self) -> Lists:
        return Lists(self.file, "photos")

    @cached_property
    def _boxes(self) -> Lists:
        return Lists(self.file, "boxes")


def search_segments(
    wanted: dict[Segment, np.ndarray], probes: Sequence[Probe], count: int, typical_scale: float
) -> list[Candidates]:
    """`wanted` has a place for each of a segment's `ids`."""
    held, passing = sum(map(len, wanted.values())), sum(map(np.count_nonzero, wanted.values()))
    among = max(passing, held / _MOST_SCANNED_UNDER_A_FILTER)

    def search(probe: Probe, for_each: Callable) -> Candidates:
        scanned = for_each(lambda segment: segment.scan(probe, count, among, wanted[segment]), wanted)
        all_photos, all_boxes = zip(*scanned, strict=True)
        photos = _best_overall(all_photos, count * _PHOTOS_A_CANDIDATE)
        boxes = _best_overall(all_boxes, count * _BOXES_A_CANDIDATE)

        def judge(segment: Segment, photos: tuple, boxes: tuple) -> Candidates:
            judged = segment.judge(probe, photos[0], boxes[0], boxes[1], typical_scale)
            return judged.take(highest(judged.estimates, count))

        return Candidates.best_of(list(for_each(judge, wanted, photos, boxes)), count)

    with ThreadPoolExecutor(core_count(), initializer=partial(faiss.omp_set_num_threads, 1)) as threads:
        return [search(probe, threads.map) for probe in probes]


def _only_wanted(labels: np.ndarray, products: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All are, unless the disk has changed a label without a trace."""
    sound = marked(wanted, labels // _LABELS_A_PHOTO) & (labels % _LABELS_A_PHOTO < REGIONS)
    return labels[sound], products[sound]


def _best_overall(found: Sequence[tuple[np.ndarray, np.ndarray]], count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    every = np.concatenate([products for _, products in found])
    least = every[highest(every, count)].min(initial=np.inf)
    return [(labels[products >= least], products[products >= least]) for labels, products in found]


def compress(
    ids: np.ndarray,
    read: Callable[[np.ndarray], np.ndarray],
    aligner: Aligner,
    queries: np.ndarray,
    advance: Callable[[int], None],
) -> dict[str, np.ndarray]:
    """A segment's arrays. `read` gives codes, and `advance` is told of each batch and may raise to end the work."""

    def traits_of(codes: np.ndarray) -> np.ndarray:
        advance(len(codes))
        return aligner.traits(codes)

    sampled = np.zeros(len(ids), bool)
    sampled[np.random.default_rng(0).permutation(len(ids))[:_PHOTOS_SAMPLED]] = True
    codes, typical_scale = read(ids[sampled]), aligner.blend.typical_scale
    own = np.vstack([traits_of(batch) for batch in in_slices(codes, _PHOTOS_A_BATCH)])
    width, centre = codes.shape[-1], codes[:, 1:].mean((0, 1), np.float32)
    photos = ListWriter(summary_rows(codes[:, 0], own), queries, len(ids) // _PHOTOS_A_LIST)
    advance(0)
    boxes = ListWriter(
        box_rows(codes, own, centre, typical_scale), queries[:width, :width], len(ids) * BOXES // _BOXES_A_LIST
    )

    wholes, traits = np.empty((len(ids), width), np.int8), np.empty((len(ids), own.shape[1]), np.float32)
    traits[sampled] = own
    for rows in in_slices(np.arange(len(ids)), _PHOTOS_A_BATCH):
        codes, new = read(ids[rows]), ~sampled[rows]
        if new.any():
            traits[rows[new]] = traits_of(codes[new])
        wholes[rows] = codes[:, 0]
        photos.add(summary_rows(codes[:, 0], traits[rows]))
        boxes.add(box_rows(codes, traits[rows], centre, typical_scale))
    labels = np.arange(len(ids), dtype=np.int32)[:, None] * _LABELS_A_PHOTO + np.arange(REGIONS, dtype=np.int32)
    return {
        "ids": ids,
        "wholes": wholes,
        "centre": centre,
        **dict(zip(("traits", "trait steps"), to_bytes(traits), strict=True)),
        **photos.arrays("photos", labels[:, 0]),
        **boxes.arrays("boxes", labels[:, 1:].ravel()),
    }


def likely_queries(aligner: Aligner) -> np.ndarray:
    """The second moment of queries' summaries, from names and sentences of the aligner's commoner words. Their
    sentence vectors are random, since those may be in any language, or pictures."""
    random, words = np.random.default_rng(0), np.array(aligner.word_features.vocabulary[:_SAMPLE_WORDS])
    texts = [" ".join(random.choice(words, length)) for length in (1, 8) * (_SAMPLE_QUERIES // 2)]
    vectors = random.standard_normal((len(texts), aligner.encoder.width), np.float32) / aligner.encoder.width**0.5
    rows = np.array([aligner.blend.one_vector(query)[:-1] for query in aligner.read(texts, vectors)], np.float64)
    moment = rows.T @ rows / len(rows)
    return (1 - _SHARE_UNFORESEEN) * moment + _SHARE_UNFORESEEN * np.diag(moment.diagonal())
