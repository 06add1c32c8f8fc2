"""How much each caption of a photo agrees with its others. The decoder is told this, and later asked for much."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

Words = Sequence[str]
Gram = tuple[str, ...]
_ORDERS = (1, 2, 3, 4)
_MOST_COMPARED = 10


def consensus(photos: Sequence[Sequence[Words]]) -> list[np.ndarray]:
    """For each photo's captions: their TF-IDF n-gram cosine with its others, as CIDEr has it, in deviations from
    that photo's mean. Measured from any other mean, high consensus would stand for an easy subject."""
    # A table of the n-grams themselves would be many times the size of the text.
    every_hash = np.fromiter((hashed for photo in photos for hashed in map(hash, _distinct_grams(photo))), np.int64)
    every_hash.sort()

    def vector(words: Words, photos_with: dict[Gram, int]) -> dict[Gram, float]:
        weights = {g: count * math.log(len(photos) / photos_with[g]) for g, count in Counter(_grams(words)).items()}
        lengths = {n: math.hypot(*(w for g, w in weights.items() if len(g) == n)) or 1.0 for n in _ORDERS}
        return {gram: weight / lengths[len(gram)] for gram, weight in weights.items()}

    def agreement(photo: Sequence[Words]) -> np.ndarray:
        hashes = np.fromiter(map(hash, grams := _distinct_grams(photo)), np.int64)
        counts = every_hash.searchsorted(hashes, "right") - every_hash.searchsorted(hashes)
        photos_with = dict(zip(grams, counts.tolist(), strict=True))
        vectors = [vector(words, photos_with) for words in photo]
        sums = np.array([sum(_dot(a, b) for b in vectors[:_MOST_COMPARED] if b is not a) for a in vectors])
        return (sums - sums.mean()) / (sums.std() + 0.05)

    return [agreement(photo) for photo in photos]


def _distinct_grams(photo: Sequence[Words]) -> set[Gram]:
    return {gram for words in photo for gram in _grams(words)}


def _grams(words: Words) -> list[Gram]:
    return [tuple(words[at : at + n]) for n in _ORDERS for at in range(len(words) - n + 1)]


def _dot(first: dict, second: dict) -> float:
    return sum(first[gram] * second[gram] for gram in first.keys() & second.keys())
