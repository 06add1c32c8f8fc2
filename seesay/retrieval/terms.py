"""What one search asks for: texts and an example to be near, and texts to be far from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seesay.align.scoring import Blend, Query, Score
from seesay.detectors.regions import decode_vectors, pixel_box, to_code_space
from seesay.results import Snippet
from seesay.retrieval.estimate import Probe

_MINUS_WEIGHT = 0.5
"""At full weight, "dog" minus "black dog" would leave little of the dog."""
_UNRELATED_PHOTOS, _TO_TEXT_SCALE = 0.4, 0.4
"""Cosines between photos run from about 0.4 to 0.9, and those between a text and a photo from 0 to 0.2."""
_WEAK_LIKENESS = 0.7


class Example(NamedTuple):
    """One region of a photo. The vector's product with a code is their cosine."""

    vector: np.ndarray
    is_whole: bool

    @classmethod
    def of(cls, photo: np.void, region: int) -> Example:
        vector = decode_vectors(photo["codes"][region : region + 1])
        return cls(to_code_space(vector / np.linalg.norm(vector))[0], region == 0)

    def cosines(self, codes: np.ndarray) -> np.ndarray:
        return np.einsum("...w,w->...", codes, self.vector.astype(np.float32))

    def share_of_whole(self, score: Score) -> float:
        """A box is compared with each photo's best region. For a whole photo, the whole counts as much."""
        return 1 if score == "photo" else 0.5 if self.is_whole else 0

    def likeness(self, codes: np.ndarray, score: Score) -> np.ndarray:
        cosines, share_of_whole = self.cosines(codes), self.share_of_whole(score)
        return share_of_whole * cosines[:, 0] + (1 - share_of_whole) * cosines.max(1)

    def snippet(self, photo: np.void, at: int) -> Snippet:
        cosines = self.cosines(photo["codes"])
        return Snippet("", at, at, pixel_box(photo, int(cosines.argmax())), float(cosines.max().clip(0, 1)))


@dataclass(frozen=True)
class Terms:
    """The score is the wanted terms' mean, less a share of each unwanted one's. One term alone keeps its own."""

    query: Query | None = None
    example: Example | None = None
    plus: tuple[Query, ...] = ()
    minus: tuple[Query, ...] = ()

    @property
    def text(self) -> str:
        return self.query.text if self.query else ""

    @property
    def count(self) -> int:
        return len(self._texts) + (self.example is not None)

    def probe(self, blend: Blend, score: Score) -> Probe:
        probes, weights = [Probe.of_text(text, blend, score) for text in self._texts], self._weights.tolist()
        if self.example:
            probes.append(Probe.of_picture(self.example.vector, self.example.share_of_whole(score)))
            weights.append(_TO_TEXT_SCALE if self._texts else 1)
        return Probe.sum(probes, [weight / (self.count - len(self.minus)) for weight in weights])

    def rate(self, blend: Blend, codes: np.ndarray, traits: np.ndarray, score: Score) -> tuple[np.ndarray, np.ndarray]:
        """Each photo's score, and whether it is a weak hit for any wanted term."""
        total, weak = np.zeros(len(codes), np.float32), np.zeros(len(codes), bool)
        if self._texts:
            rating = blend.rate(self._texts, codes, traits, score)
            total += self._weights @ rating.scores
            weak |= rating.weak[self._weights > 0].any(0)
        if self.example:
            likeness = self.example.likeness(codes, score)
            total += (likeness - _UNRELATED_PHOTOS) * _TO_TEXT_SCALE if self._texts else likeness
            weak |= likeness < _WEAK_LIKENESS
        return total / (self.count - len(self.minus)), weak

    @property
    def _texts(self) -> list[Query]:
        return [*([self.query] if self.query else []), *self.plus, *self.minus]

    @property
    def _weights(self) -> np.ndarray:
        return np.array([1] * (len(self._texts) - len(self.minus)) + [-_MINUS_WEIGHT] * len(self.minus), np.float32)
