"""Cutting a sentence into runs of words that share a region."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from seesay.data.words import ARTICLES, AUXILIARIES, LINKING_WORDS, Word, has_chinese

_NEVER_CUT = 1e6
_LEANS_ON_THE_NEXT_WORD = dict.fromkeys((ARTICLES | AUXILIARIES | LINKING_WORDS) - {"'s"}, 4)
"""A multiple of beta, so that snippets seldom end with "the" or "in"."""


class Span(NamedTuple):
    """Characters `start` to `end` of a sentence, their region, and its mean probability over their words."""

    start: int
    end: int
    region: int
    score: float


def best_regions(affinity: np.ndarray, bonuses: np.ndarray) -> np.ndarray:
    """Viterbi: the regions (photos, words) with the greatest sum of `affinity` (photos, words, regions) and of
    `bonuses[j]` wherever words j and j + 1 share a region."""
    photos, words, regions = affinity.shape
    totals = affinity[:, 0].astype(np.float64)
    came_from = np.empty((words, photos, regions), np.intp)
    for word in range(1, words):
        stay, move = totals + bonuses[word - 1], totals.max(1, keepdims=True)
        came_from[word] = np.where(stay >= move, np.arange(regions), totals.argmax(1)[:, None])
        totals = np.maximum(stay, move) + affinity[:, word]
    path = np.empty((photos, words), np.intp)
    path[:, -1] = totals.argmax(1)
    for word in range(words - 1, 0, -1):
        path[:, word - 1] = came_from[word, np.arange(photos), path[:, word]]
    return path


def cut_into_spans(
    sentence: str, words: Sequence[Word], logits: np.ndarray, beta: float, evenly: bool = False
) -> list[list[Span]]:
    """For each photo of `logits` (photos, words, regions), spans that cover all but the sentence's spaces.

    `evenly` gives every pair of neighbours the same beta, as the paper does.
    """
    cuts = [_cut_between(sentence, before, after) for before, after in pairwise(words)]
    bonuses = [beta * (1 if evenly else _LEANS_ON_THE_NEXT_WORD.get(word.text, 1)) for word in words[:-1]]
    path = best_regions(logits, np.where([cut is None for cut in cuts], _NEVER_CUT, bonuses))
    weights = np.exp(logits - logits.max(2, keepdims=True))
    chances = np.take_along_axis(weights, path[..., None], 2)[..., 0] / weights.sum(2)
    edges = [0, *cuts, len(sentence)]

    def spans(regions: list[int], chance: list[float]) -> list[Span]:
        found, first = [], 0
        for region, run in groupby(regions):
            after = first + len(list(run))
            text = sentence[edges[first] : edges[after]]
            start = (edges[first] or 0) + len(text) - len(text.lstrip())
            found.append(Span(start, start + len(text.strip()), region, sum(chance[first:after]) / (after - first)))
            first = after
        return found

    return [spans(*photo) for photo in zip(path.tolist(), chances.tolist(), strict=True)]


def _cut_between(sentence: str, before: Word, after: Word) -> int | None:
    """At the last space. Chinese has none, and may be cut before any word."""
    if sentence[after.start] in "'’":
        return None
    spaces = (at for at in range(after.start - 1, before.end - 1, -1) if sentence[at].isspace())
    return next(spaces, after.start if has_chinese(before.text + after.text) else None)
