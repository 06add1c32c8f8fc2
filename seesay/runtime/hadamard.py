"""Rotations that spread a few large channels over many, so that one 8-bit scale suits them all."""

from functools import cache

import numpy as np

from seesay.runtime.network import Array


@cache
def hadamard(size: int) -> np.ndarray:
    """An orthogonal, symmetric matrix whose entries all have one magnitude. `size` is a power of two."""
    matrix = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return (matrix / size**0.5).astype(np.float32)


def turn(values: Array, rotation: Array) -> Array:
    """Rotate each run of `len(rotation)` channels."""
    return (values.reshape(-1, len(rotation)) @ rotation).reshape(values.shape)
