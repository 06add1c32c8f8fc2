"""A photo's score, nearly, from its summary and its best box for one vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seesay.align.scoring import Blend, Query, Score
from seesay.detectors.regions import BOXES, REGIONS


class Probe(NamedTuple):
    """What a query asks of a shortlist. Probes add as their scores do."""

    summary: np.ndarray
    """`Blend.one_vector`."""
    region: np.ndarray
    """The part of it that the best region answers, and not always the whole photo."""
    words: np.ndarray
    """The part of that which a region's scale multiplies, at the typical scale."""
    offsets: np.ndarray
    """Added to the product of `words` with the whole photo, and with a box."""

    @classmethod
    def of_text(cls, query: Query, blend: Blend, score: Score) -> "Probe":
        region, alignment, *_ = blend.weights_of(query, score)
        words, offsets = (
            alignment * blend.typical_scale * each.sum(0) for each in (query.word_vectors, query.word_offsets)
        )
        for_best_region = region * query.sentence_vector + (blend.matching != "whole") * words
        return cls(blend.one_vector(query, score), for_best_region, words, offsets)

    @classmethod
    def of_picture(cls, vector: np.ndarray, share_of_whole: float) -> "Probe":
        return cls(vector, (1 - share_of_whole) * vector, 0 * vector, np.zeros(2))

    @classmethod
    def sum(cls, probes: Sequence["Probe"], weights: Sequence[float]) -> "Probe":
        """A picture's summary is only as wide as a code, and is zero beyond."""
        totals = [np.zeros(max(map(len, parts)), np.float32) for parts in zip(*probes, strict=True)]
        for probe, weight in zip(probes, weights, strict=True):
            for total, part in zip(totals, probe, strict=True):
                total[: len(part)] += weight * part
        return cls(*totals)

    def for_summaries(self, width: int) -> np.ndarray:
        """Without the constant, which is the same for every photo."""
        vector = np.zeros(width, np.float32)
        vector[: len(self.summary)] = self.summary[:width]
        return vector


class BoxHits(NamedTuple):
    photos: np.ndarray
    regions: np.ndarray
    products: np.ndarray
    """Of `Probe.region` with the boxes' `box_rows`."""


def box_rows(codes: np.ndarray, traits: np.ndarray, centre: np.ndarray, typical_scale: float) -> np.ndarray:
    """Words want a box multiplied by its scale and sentences and pictures do not, so it is searched half way."""
    rows = np.subtract(codes[:, 1:], centre, dtype=np.float32)
    rows *= np.sqrt(traits[:, 1:REGIONS, None] / typical_scale)
    return rows.reshape(len(codes) * BOXES, -1)


def whole_products(probes: Sequence[Probe], wholes: np.ndarray) -> np.ndarray:
    """(probes, 3, photos), for `estimate`."""
    width = wholes.shape[1]
    vectors = np.vstack([vector for probe in probes for vector in (probe.summary[:width], probe.region, probe.words)])
    return (wholes.astype(np.float32, copy=False) @ vectors.T).T.reshape(len(probes), 3, len(wholes))


def estimate(
    probe: Probe, products: np.ndarray, traits: np.ndarray, hits: BoxHits, centre: np.ndarray, typical_scale: float
) -> np.ndarray:
    """Each photo's score, less a constant. A photo with no box among `hits` is judged as a whole."""
    (summary, region, words), width = products, len(centre)
    rescaling = (traits[:, 0] / typical_scale - 1) * (words + probe.offsets[0])
    whole = region + probe.offsets[0] + rescaling

    scales = traits[hits.photos, hits.regions] / typical_scale
    share_of_words = np.clip(probe.words @ probe.region / (probe.region @ probe.region or 1), 0, 1)
    boxes = hits.products / np.sqrt(scales) * (1 + share_of_words * (scales - 1))
    best = whole.copy()
    if probe.region.any():
        np.maximum.at(best, hits.photos, (boxes + probe.region @ centre + probe.offsets[1]).astype(best.dtype))

    rest = traits[:, REGIONS:] @ probe.for_summaries(width + traits.shape[1] - REGIONS)[width:]
    return summary + rest + rescaling + best - whole


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places, in no order."""
    return np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))


class Candidates(NamedTuple):
    ids: np.ndarray
    estimates: np.ndarray
    traits: np.ndarray

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(field[rows] for field in self))

    @classmethod
    def best_of(cls, parts: Sequence["Candidates"], count: int) -> "Candidates":
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.take(highest(joined.estimates, count))
