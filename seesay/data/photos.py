"""Read one photo file as upright sRGB pixels, as cheaply as the caller's needs allow."""

import io
import math
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from seesay.data.colour import blendable_mode, to_srgb
from seesay.data.folders import reason_for
from seesay.data.opening import MAX_PIXELS, Refusal, open_file, open_image
from seesay.data.raw import is_raw, open_raw
from seesay.errors import PhotoError, SeesayError
from seesay.locations import as_path

_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_BAND_PIXELS = 4_000_000
_MAX_REDUCED_PIXELS = 16_000_000
_HUGE_PIXELS = 64_000_000
_one_huge_decode_at_a_time = threading.Lock()

_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Photo:
    """`image` is upright sRGB, perhaps reduced. `size` is (width, height) of the upright, full-size photo."""

    image: Image.Image
    size: tuple[int, int]


def read_photo(path: Path, min_side: int | None = None) -> Photo:
    """Decode a photo, or raise PhotoError. Safe to call from many threads.

    With `min_side`, the image may come back smaller, but no side is reduced to less than that, except to keep
    a very long panorama within 16 megapixels.
    """
    path = as_path(path)
    try:
        with open_file(path) as file:
            if is_raw(path, file):
                return _decode_raw(file, min_side)
            with open_image(file) as image:
                return _decode(image, min_side)
    except Exception as error:  # Decoders report damage with almost any type of exception.
        raise PhotoError(f"{path}: {_cause(error)}") from error


def squash(photo: Photo, side: int) -> np.ndarray:
    """The whole photo stretched to a square: (side, side, 3) uint8."""
    return np.array(photo.image.resize((side, side), Image.Resampling.BILINEAR))


def small_jpeg(path: Path, short_side: int, long_side: int, quality: int) -> tuple[bytes, tuple[int, int]]:
    """An upright sRGB JPEG within these sides, with none of the file's metadata, and the photo's full size."""
    photo = read_photo(path, short_side)
    image, jpeg = photo.image, io.BytesIO()
    image.thumbnail((long_side, short_side) if image.width > image.height else (short_side, long_side))
    image.save(jpeg, "JPEG", quality=quality, optimize=True)
    return jpeg.getvalue(), photo.size


def _decode(stored: Image.Image, min_side: int | None) -> Photo:
    size = stored.size
    _require_within_limit(size)
    # A progressive JPEG holds all its coefficients in memory, however small the draft.
    buffered_pixels = math.prod(size) if stored.info.get("progressive") else 0
    drafted = min_side and stored.draft(None, (min_side, min_side))
    is_huge = max(math.prod(stored.size), buffered_pixels) > _HUGE_PIXELS
    with _one_huge_decode_at_a_time if is_huge else nullcontext():
        stored.load()
        if not drafted:
            size = stored.size  # TIFF and HEIC turn themselves upright as they load.
        orientation = _orientation(stored)
        image = _reduced_srgb(stored, min_side)
    return _upright(image, size, orientation)


def _decode_raw(file: BinaryIO, min_side: int | None) -> Photo:
    with open_raw(file) as raw:
        _require_within_limit(raw.size)
        if preview := raw.preview(min_side):
            image = _reduced_srgb(preview, min_side)
        else:
            with _one_huge_decode_at_a_time:
                image = _reduced_srgb(raw.develop(min_side), min_side)
        return _upright(image, raw.size, raw.orientation)


def _require_within_limit(size: tuple[int, int]) -> None:
    if math.prod(size) > MAX_PIXELS:
        raise Refusal(f"{size[0]} x {size[1]} pixels is {_TOO_LARGE}")


def _reduced_srgb(stored: Image.Image, min_side: int | None) -> Image.Image:
    """Closes `stored`, so that its memory is free before the next huge decode starts."""
    factor = 1
    if min_side:
        least_factor = math.ceil(math.sqrt(math.prod(stored.size) / _MAX_REDUCED_PIXELS))
        factor = max(least_factor, min(stored.size) // min_side)
    image = to_srgb(_reduce(stored, factor), stored.info)
    stored.close()
    return image


def _upright(image: Image.Image, size: tuple[int, int], orientation: int) -> Photo:
    if orientation in _TURN_UPRIGHT:
        image = image.transpose(_TURN_UPRIGHT[orientation])
    image.info = {}  # The file's orientation and profile are applied, and must not be applied again.
    return Photo(image, (size[1], size[0]) if orientation in _SIDEWAYS else size)


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata is no reason to lose a good picture.
        return 1


def _reduce(image: Image.Image, factor: int) -> Image.Image:
    """Average squares of `factor` pixels, band by band so that no second full-size copy is ever made."""
    mode = blendable_mode(image)
    if factor == 1:
        return image if image.mode == mode else image.convert(mode)
    width, height = image.size
    reduced = Image.new(mode, (math.ceil(width / factor), math.ceil(height / factor)))
    band_height = factor * max(1, _BAND_PIXELS // (width * factor))
    for top in range(0, height, band_height):
        band = image.crop((0, top, width, min(top + band_height, height)))
        reduced.paste(band.convert(mode).reduce(factor), (0, top // factor))
    return reduced


def _cause(error: Exception) -> str:
    match error:
        case Refusal() | SeesayError():
            return str(error)
        case OSError(strerror=str()):
            return reason_for(error)
        case UnidentifiedImageError():
            return "not a photo in a format that seesay reads, or its header is damaged"
        case Image.DecompressionBombError():
            return _TOO_LARGE
        case MemoryError():
            return "not enough memory to decode it"
    return f"the file is damaged or cut short ({' '.join(str(error).split()) or type(error).__name__})"
