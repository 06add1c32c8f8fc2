"""Choosing a few of a photo's region captions that each say something new."""

from collections.abc import Iterable

import numpy as np

_MOST_REGIONS = 6
_LEAST_SHARE_OF_TOP_SCORE = 0.3


def distinct_phrases(photo: np.void, phrases: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """From (region, phrase) pairs, best first. Two that end in the same word name the same thing if one's box is
    mostly inside the other's, or if one's words are all in the other."""
    boxes, scores = photo["boxes"], photo["scores"]
    chosen: list[tuple[int, str]] = []

    def repeats(region: int, phrase: str, earlier_region: int, earlier_phrase: str) -> bool:
        words, earlier = phrase.split(), earlier_phrase.split()
        fewer, more = sorted((set(words[1:] or words), set(earlier[1:] or earlier)), key=len)
        return words[-1] == earlier[-1] and (fewer <= more or _nesting(boxes[region], boxes[earlier_region]) > 0.5)

    for region, phrase in phrases:
        is_likely = scores[region] >= _LEAST_SHARE_OF_TOP_SCORE * scores[1]
        if is_likely and not any(repeats(region, phrase, *earlier) for earlier in chosen):
            chosen.append((region, phrase))
    return chosen[:_MOST_REGIONS]


def _nesting(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the smaller box that lies in the larger."""
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return float(shared / max(min((box[2:] - box[:2]).prod() for box in (first, second)), 1e-9))
