"""Fixed boxes, for models that need no detector."""

import numpy as np

from seesay.detectors.regions import BOXES
from seesay.runtime.network import Array

_MIDDLE_AND_HALVES = [(0.25, 0.25, 0.75, 0.75), (0, 0, 0.5, 1), (0.5, 0, 1, 1)]
_CELLS = [(x / 4, y / 4, (x + 1) / 4, (y + 1) / 4) for y in range(4) for x in range(4)]
GRID = np.array(_MIDDLE_AND_HALVES + _CELLS, np.float32)
_SCORE = 0.5


def grid_boxes(photos: object, tokens: Array) -> tuple[Array, Array]:
    return np.tile(GRID, (len(tokens), 1, 1)), np.full((len(tokens), BOXES), _SCORE, np.float32)
