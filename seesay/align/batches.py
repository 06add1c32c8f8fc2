"""An order of photos that puts like ones in the same batch, where they are one another's hard negatives."""

from collections.abc import Callable

import numpy as np

_MOST_IN_A_POOL = 12_000


def alike_order(
    photos: int, vectors: Callable[[np.ndarray], np.ndarray], run: int, random: np.random.Generator
) -> np.ndarray:
    """`alike_in_runs` for any number of photos: many are dealt into pools, whose `vectors` are read in turn."""
    if run == 1:
        return random.permutation(photos)
    count = -(-photos // _MOST_IN_A_POOL)
    pools = np.array_split(random.permutation(photos) if count > 1 else np.arange(photos), count)
    return np.concatenate([pool[alike_in_runs(vectors(pool), run, random)] for pool in pools])


def alike_in_runs(vectors: np.ndarray, run: int, random: np.random.Generator) -> np.ndarray:
    """The rows' numbers, in shuffled runs of at most `run` similar ones. Each call halves them in other ways."""

    def runs(rows: np.ndarray) -> list[np.ndarray]:
        if len(rows) <= run:
            return [rows]
        own, half = vectors[rows], len(rows) // 2
        direction = np.subtract(*own[random.choice(len(rows), 2, replace=False)])
        for _ in range(2):
            order = np.argsort(own @ direction)
            direction = own[order[half:]].mean(0) - own[order[:half]].mean(0)
        return runs(rows[order[:half]]) + runs(rows[order[half:]])

    found = runs(np.arange(len(vectors)))
    return np.concatenate([found[at] for at in random.permutation(len(found))])
