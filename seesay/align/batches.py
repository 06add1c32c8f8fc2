"""An order of photos that puts like ones in the same batch, where they are one another's hard negatives."""

import numpy as np


def alike_in_runs(vectors: np.ndarray, run: int, random: np.random.Generator) -> np.ndarray:
    """The rows' numbers, in shuffled runs of at most `run` similar ones. Each call halves them in other ways."""

    if run == 1:
        return random.permutation(len(vectors))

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
