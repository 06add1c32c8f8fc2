"""What is kept of a photo: one fixed-size record of boxes and 8-bit vectors. Region 0 is the whole photo."""

import hashlib
import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from seesay.results import PixelBox
from seesay.runtime.hadamard import hadamard, turn

BOXES = 19
REGIONS = BOXES + 1

Regions = np.ndarray
"""An array of `region_record`s, one for each photo."""


def region_record(width: int) -> np.dtype:
    """`boxes` are x1, y1, x2, y2 as fractions, best first; `size` is the upright photo's width and height."""
    return np.dtype(
        [
            ("codes", "i1", (REGIONS, width)),
            ("boxes", "<f4", (REGIONS, 4)),
            ("scores", "<f4", (REGIONS,)),
            ("size", "<i4", (2,)),
        ]
    )


def encode_vectors(unit_vectors: np.ndarray) -> np.ndarray:
    """One byte a dimension. After the rotation every dimension has a like spread, so one scale serves."""
    signs, rotation, gain = code_parameters(unit_vectors.shape[-1])
    return np.rint(turn(unit_vectors * signs, rotation) * gain).clip(-127, 127).astype(np.int8)


def decode_vectors(codes: np.ndarray) -> np.ndarray:
    signs, rotation, gain = code_parameters(codes.shape[-1])
    return turn(codes.astype(np.float32), rotation) * (signs / gain)


def to_code_space(vectors: np.ndarray) -> np.ndarray:
    """Vectors whose dot products with codes equal those of `vectors` with the decoded codes."""
    signs, rotation, gain = code_parameters(vectors.shape[-1])
    return turn(vectors * (signs / gain), rotation)


@cache
def code_parameters(width: int) -> tuple[np.ndarray, np.ndarray, float]:
    # Stored indexes and models depend on these numbers: they are part of both formats.
    bits = np.frombuffer(hashlib.shake_128(b"seesay").digest(width), np.uint8) & 1
    clipped_at_deviations = 5
    gain = 127 * math.sqrt(width) / clipped_at_deviations
    return 1 - 2 * bits.astype(np.float32), hadamard(math.gcd(width, 256)), gain


def pixel_box(photo: np.void, region: int) -> PixelBox:
    """In the upright, full-size photo, and at least a pixel each way."""
    return box_in_pixels(photo["boxes"][region].tolist(), *photo["size"].tolist())


def box_in_pixels(box: Sequence[float], width: int, height: int) -> PixelBox:
    x1, y1, x2, y2 = box
    left, top = min(round(x1 * width), width - 1), min(round(y1 * height), height - 1)
    return left, top, max(round(x2 * width), left + 1), max(round(y2 * height), top + 1)
