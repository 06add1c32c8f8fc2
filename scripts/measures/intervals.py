"""Means with 95% bootstrap intervals. Cases of one group, such as a photo's captions, are drawn together."""

from collections.abc import Sequence

import numpy as np

from seesay.data.dataset import Example


def phrase_owners(examples: Sequence[Example]) -> np.ndarray:
    """The groups for a `Grounding`: the number of each phrase's photo."""
    return np.array([row for row, e in enumerate(examples) for sentence in e.grounded for _ in sentence.phrases])


def draws(groups: int) -> np.ndarray:
    return np.random.default_rng(0).integers(groups, size=(2000, groups))


def with_interval(value: float, resampled: np.ndarray, style: str = ".1f") -> str:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{value:{style}} ({low:{style}} to {high:{style}})"


def mean(values: np.ndarray, groups: np.ndarray | None = None, style: str = ".1f") -> str:
    groups = np.arange(len(values)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sums, counts = np.bincount(groups, values), np.bincount(groups)
    drawn = draws(len(sums))
    return with_interval(values.mean(), sums[drawn].sum(1) / counts[drawn].sum(1), style)


def compared(ours: np.ndarray, theirs: np.ndarray, groups: np.ndarray | None = None, style: str = ".1f") -> list[str]:
    """Both means, and the paired difference."""
    return [f"{ours.mean():{style}}", f"{theirs.mean():{style}}", mean(ours - theirs, groups, f"+{style}")]
