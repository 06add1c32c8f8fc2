"""How well sentences fit photos: five kinds of evidence, and the blend of them that search ranks by.

Besides its codes, a photo has traits (`Aligner.traits`), which no query changes: a scale for each region, the
adapter's vector, and last its commonness.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from safetensors import numpy as safetensors_numpy

from seesay.data.words import Word, find_words
from seesay.detectors.regions import REGIONS

Score = Literal["blend", "alignment", "photo"]
SCORES: tuple[Score, ...] = ("blend", "alignment", "photo")
Matching = Literal["best", "sum", "whole"]
"""What a word earns in a photo: its best region's product, the sum of its positive ones, or the whole photo's."""

_PHOTOS_A_CHUNK = 32
_SENTENCES_A_CHUNK = 128
_NAME_WORDS, _SENTENCE_WORDS = 2, 8


@dataclass(frozen=True)
class Query:
    """A sentence, ready to be compared with stored codes: the sentence's and the words' vectors are in their space."""

    text: str
    words: list[Word]
    sentence_vector: np.ndarray
    familiar: np.ndarray
    """Whether the aligner saw each word paired with photos."""
    scene: np.ndarray
    """The adapter's vector, and last the sentence's commonness."""
    word_vectors: np.ndarray
    word_offsets: np.ndarray
    """(words, 2): added to a word's product with the whole photo, and with a box."""
    pointers: np.ndarray
    sharpness: np.ndarray

    def to_bytes(self) -> bytes:
        """All but the text. Only the aligner that read it can use it."""
        arrays = {name: np.array(value) for name, value in vars(self).items() if name not in ("text", "words")}
        return safetensors_numpy.save(arrays)

    @classmethod
    def from_bytes(cls, text: str, stored: bytes) -> "Query":
        return cls(text, find_words(text), **safetensors_numpy.load(stored))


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
    """The paper's score: the sum of what each word earns, by the aligner's `Matching`."""
    scene: np.ndarray
    """The adapter's cosine."""
    commonness: np.ndarray
    """How well the photo fits sentences about other photos, and the sentence other photos."""


_NO_EVIDENCE = Evidence(*np.zeros(len(Evidence._fields), np.float32))


def word_products(products: np.ndarray, offsets: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Turn codes' products with word vectors, (photos, regions, words), into joint ones, in place."""
    products[:, 0] += offsets[:, 0]
    products[:, 1:] += offsets[:, 1]
    products *= scales[..., None]
    return products


def _match(products: np.ndarray, matching: Matching) -> np.ndarray:
    if matching == "sum":
        return products.clip(0).sum(1)
    return products.max(1) if matching == "best" else products[:, 0]


def weigh_evidence(
    queries: Sequence[Query], codes: np.ndarray, traits: np.ndarray, matching: Matching = "best"
) -> Evidence:
    """`codes` is (photos, regions, width). Works in chunks, so memory grows only with the result."""
    photo, region, alignment = np.empty((3, len(queries), len(codes)), np.float32)
    for first in range(0, len(queries), _SENTENCES_A_CHUNK):
        rows = slice(first, first + _SENTENCES_A_CHUNK)
        chunk = queries[rows]
        vectors = np.vstack([query.sentence_vector for query in chunk] + [query.word_vectors for query in chunk])
        offsets = np.vstack([query.word_offsets for query in chunk])
        word_starts = np.cumsum([0] + [len(query.words) for query in chunk[:-1]])
        for start in range(0, len(codes), _PHOTOS_A_CHUNK):
            columns = slice(start, start + _PHOTOS_A_CHUNK)
            regions = codes[columns].astype(np.float32).reshape(-1, codes.shape[-1])
            products = (regions @ vectors.T).reshape(-1, REGIONS, len(vectors))
            cosines, words = products[..., : len(chunk)], products[..., len(chunk) :]
            photo[rows, columns], region[rows, columns] = cosines[:, 0].T, cosines.max(1).T
            matches = _match(word_products(words, offsets, traits[columns, :REGIONS]), matching)
            alignment[rows, columns] = np.add.reduceat(matches, word_starts, axis=1).T
    scenes = np.stack([query.scene for query in queries])
    return Evidence(photo, region, alignment, scenes[:, :-1] @ traits[:, REGIONS:-1].T, scenes[:, -1:] + traits[:, -1])


def summary_rows(wholes: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """`summaries` without the constant."""
    return np.hstack([wholes, traits[:, REGIONS:]], dtype=np.float32)


def summaries(codes: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """For each photo, the row whose product with `Blend.one_vector` is close to its score."""
    return np.hstack([summary_rows(codes[:, 0], traits), np.ones((len(codes), 1))], dtype=np.float32)


class Weights(NamedTuple):
    region: float = 0.0
    alignment: float = 1.0
    scene: float = 0.0
    commonness: float = 0.0
    typical_alignment: float = 0.0
    """A true pair's. It is taken off, so that fading the score neither helps nor harms a sentence against others."""
    typical_scene: float = 0.0
    weak_below: float = -1e9
    """A hit is weak if its blended score is below this, or the next where the alignment score has faded."""
    weak_below_faded: float = -1e9

    def combine(self, evidence: Evidence) -> np.ndarray:
        return (
            evidence.photo
            + self.region * (evidence.region - evidence.photo)
            + self.alignment * (evidence.alignment - self.typical_alignment)
            + self.scene * (evidence.scene - self.typical_scene)
            - self.commonness * evidence.commonness
        )


@dataclass(frozen=True)
class Blend:
    """Chosen on dev when the aligner is trained. Short queries name things and long ones describe scenes, so each
    has its own weights, and those between have a mix."""

    names: Weights = Weights()  # noqa: RUF009
    sentences: Weights = Weights()  # noqa: RUF009
    typical_scale: float = 1.0
    matching: Matching = "best"

    def to_config(self) -> dict[str, Any]:
        return vars(self) | {kind: getattr(self, kind)._asdict() for kind in ("names", "sentences")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Blend":
        names, sentences = Weights(**config["names"]), Weights(**config["sentences"])
        return cls(names, sentences, config["typical_scale"], config.get("matching", "best"))

    def rate(self, queries: Sequence[Query], codes: np.ndarray, traits: np.ndarray, score: Score = "blend") -> Rating:
        evidence, weights = weigh_evidence(queries, codes, traits, self.matching), self.weights_for(queries)
        blended = weights.combine(evidence)
        return Rating(blended if score == "blend" else getattr(evidence, score), blended < weights.weak_below)

    def weights_for(self, queries: Sequence[Query]) -> Weights:
        """Each weight is a column with a row for each query."""
        lengths = np.array([[len(query.words)] for query in queries])
        shortness = np.interp(lengths, (_NAME_WORDS, _SENTENCE_WORDS), (1, 0))
        mixed = Weights(*(shortness * self.names + (1 - shortness) * self.sentences).T[..., None].astype(np.float32))
        trust: Any = np.array([[query.familiar.mean() ** 2] for query in queries], np.float32)
        weak_below = trust * mixed.weak_below + (1 - trust) * mixed.weak_below_faded
        mixed = mixed._replace(alignment=trust * mixed.alignment)
        # A short sentence aligns as well as a long one. Measured from a name's lower level, it would win `match`.
        typicals: dict[str, Any] = {
            name: np.where(shortness == 1, *(np.float32(getattr(kind, name)) for kind in (self.names, self.sentences)))
            for name in ("typical_alignment", "typical_scene")
        }
        weights = mixed._replace(**typicals)
        return weights._replace(weak_below=weak_below + weights.combine(_NO_EVIDENCE) - mixed.combine(_NO_EVIDENCE))

    def weights_of(self, query: Query, score: Score) -> Weights:
        if score == "blend":
            return Weights(*np.ravel(self.weights_for([query])))
        return Weights(alignment=float(score == "alignment"))

    def one_vector(self, query: Query, score: Score = "blend") -> np.ndarray:
        """Scores a photo's `summaries` row as if every word had chosen the whole photo. Its first part, as wide as
        a code, does the same for a box."""
        own = self.weights_of(query, score)
        words = own.alignment * self.typical_scale
        for_code = (score != "alignment") * query.sentence_vector + words * query.word_vectors.sum(0)
        offset = self.typical_scale * query.word_offsets[:, 0].sum()
        constant = own.combine(_NO_EVIDENCE._replace(alignment=offset, commonness=query.scene[-1]))
        return np.hstack([for_code, own.scene * query.scene[:-1], -own.commonness, constant], dtype=np.float32)
