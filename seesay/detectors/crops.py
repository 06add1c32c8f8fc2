"""Boxes cut from a photo, for an encoder pass each."""

import numpy as np

from seesay.data.photos import Photo, squash
from seesay.detectors.regions import box_in_pixels


def cut_out(photo: Photo, boxes: np.ndarray, side: int) -> np.ndarray:
    """Boxes (n, 4) as fractions to pixels (n, side, side, 3), each squashed as a whole photo is."""
    crops = (photo.image.crop(box_in_pixels(box, *photo.image.size)) for box in boxes.tolist())
    return np.stack([squash(Photo(crop, crop.size), side) for crop in crops])
