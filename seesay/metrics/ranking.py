"""Measures of a ranking, in percent."""

import numpy as np


def true_ranks(scores: np.ndarray, true_columns: np.ndarray) -> np.ndarray:
    """The rank, from 1, of each row's true column. A tie counts against it."""
    return (scores >= np.take_along_axis(scores, true_columns[:, None], 1)).sum(1)


def recalls(ranks: np.ndarray) -> dict[str, float]:
    return {f"r@{k}": 100 * float(np.mean(ranks <= k)) for k in (1, 5, 10)}


def average_precisions(scores: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """Both are (queries, items), and every query has a relevant item."""
    hits = np.take_along_axis(relevant, np.argsort(-scores, 1, kind="stable"), 1)
    precisions = hits.cumsum(1) / np.arange(1, hits.shape[1] + 1)
    return 100 * (precisions * hits).sum(1) / hits.sum(1)
