"""How well sentences fit photos: three kinds of evidence, and the blend of them that search ranks by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from safetensors import numpy as safetensors_numpy

from seesay.data.words import Word, find_words
from seesay.detectors.regions import REGIONS

Score = Literal["blend", "alignment", "photo"]
SCORES: tuple[Score, ...] = ("blend", "alignment", "photo")

_PHOTOS_A_CHUNK = 128
_SENTENCES_A_CHUNK = 128


@dataclass(frozen=True)
class Query:
    """A sentence, ready to be compared with stored codes: both kinds of vector are in the codes' space."""

    text: str
    words: list[Word]
    sentence_vector: np.ndarray
    word_vectors: np.ndarray
    offset: float
    pointers: np.ndarray
    familiar: np.ndarray
    """Whether the aligner saw each word paired with photos."""

    def to_bytes(self) -> bytes:
        """All but the text. Only the aligner that read it can use it."""
        arrays = {name: np.array(value) for name, value in vars(self).items() if name not in ("text", "words")}
        return safetensors_numpy.save(arrays)

    @classmethod
    def from_bytes(cls, text: str, stored: bytes) -> "Query":
        arrays = safetensors_numpy.load(stored)
        return cls(text, find_words(text), offset=float(arrays.pop("offset")), **arrays)


class Rating(NamedTuple):
    """Each (sentences, photos)."""

    scores: np.ndarray
    weak: np.ndarray


class Evidence(NamedTuple):
    """Each (sentences, photos)."""

    photo: np.ndarray
    """The encoder's cosine with the whole photo."""
    region: np.ndarray
    """The encoder's cosine with the best region, the whole photo included."""
    alignment: np.ndarray
    """The paper's score: the sum over words of the best region's dot product."""


def weigh_evidence(queries: Sequence[Query], codes: np.ndarray) -> Evidence:
    """`codes` is (photos, regions, width). Works in chunks, so memory grows only with the result."""
    evidence = Evidence(*np.empty((3, len(queries), len(codes)), np.float32))
    for first in range(0, len(queries), _SENTENCES_A_CHUNK):
        rows = slice(first, first + _SENTENCES_A_CHUNK)
        chunk = queries[rows]
        vectors = np.vstack([query.sentence_vector for query in chunk] + [query.word_vectors for query in chunk])
        word_starts = np.cumsum([len(chunk)] + [len(query.words) for query in chunk[:-1]])
        offsets = np.array([query.offset for query in chunk], np.float32)
        for start in range(0, len(codes), _PHOTOS_A_CHUNK):
            columns = slice(start, start + _PHOTOS_A_CHUNK)
            regions = codes[columns].astype(np.float32).reshape(-1, codes.shape[-1])
            products = (regions @ vectors.T).reshape(-1, REGIONS, len(vectors))
            best = products.max(1)
            evidence.photo[rows, columns] = products[:, 0, : len(chunk)].T
            evidence.region[rows, columns] = best[:, : len(chunk)].T
            evidence.alignment[rows, columns] = (np.add.reduceat(best, word_starts, axis=1) + offsets).T
    return evidence


@dataclass(frozen=True)
class Blend:
    """Chosen on dev when the aligner is trained."""

    region_weight: float = 0.0
    """For a one-word query. It falls as queries lengthen: short ones name things, long ones whole scenes."""
    alignment_weight: float = 1.0
    typical_alignment: float = 0.0
    """Taken off the alignment score, so that fading it neither helps nor harms a sentence against others."""
    weak_word: float = -1.0
    weak_sentence: float = -1.0
    """A hit is weak if its best region's cosine is below a point between these: single words score lower."""

    def rate(self, queries: Sequence[Query], codes: np.ndarray, score: Score = "blend") -> Rating:
        evidence = weigh_evidence(queries, codes)
        return Rating(self.combine(queries, evidence, score), self.is_weak(queries, evidence))

    def combine(self, queries: Sequence[Query], evidence: Evidence, score: Score = "blend") -> np.ndarray:
        if score != "blend":
            return getattr(evidence, score)
        region_weight = self.region_weight / _lengths(queries) ** 0.5
        alignment_weight = np.array([[self._faded_weight(query)] for query in queries], np.float32)
        return (
            evidence.photo
            + region_weight * (evidence.region - evidence.photo)
            + alignment_weight * (evidence.alignment - self.typical_alignment)
        )

    def is_weak(self, queries: Sequence[Query], evidence: Evidence) -> np.ndarray:
        return evidence.region < self.weak_sentence + (self.weak_word - self.weak_sentence) / _lengths(queries)

    def one_vector(self, query: Query, score: Score = "blend") -> np.ndarray:
        """Scores a region as if every word had chosen it: close enough to shortlist by."""
        sentence, words = {"blend": (1, self._faded_weight(query)), "alignment": (0, 1), "photo": (1, 0)}[score]
        return sentence * query.sentence_vector + words * query.word_vectors.sum(0)

    def constant(self, query: Query, score: Score = "blend") -> float:
        """What the score adds to `one_vector`'s product, whatever the photo."""
        blended = self._faded_weight(query) * (query.offset - self.typical_alignment)
        return {"blend": blended, "alignment": query.offset, "photo": 0.0}[score]

    def _faded_weight(self, query: Query) -> float:
        return self.alignment_weight * float(query.familiar.mean()) ** 2


def _lengths(queries: Sequence[Query]) -> np.ndarray:
    return np.array([[len(query.words)] for query in queries], np.float32)
