"""Open a photo file as far as its header, whatever its format."""

import io
import os
import stat
import warnings
from pathlib import Path
from typing import BinaryIO

from PIL import Image, PngImagePlugin, UnidentifiedImageError

from seesay.data.fetching import fetch

MAX_PIXELS = 250_000_000

_EMPTY = "the file is empty"
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "TIFF")  # JPEG covers MPO
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")

# Pillow offers these settings only for the whole process, and changing them per call would race between
# threads. Its own pixel limit is below what phones make, and its limit on a PNG's XMP below what Photoshop
# writes. Its warnings are about metadata that we do without.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Refusal(Exception):
    """A cause, worded for the user."""


def open_file(path: Path) -> BinaryIO:
    if (content := fetch(path)) is not None:
        if not content:
            raise Refusal(_EMPTY)
        return io.BytesIO(content)
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise Refusal("a folder, not a photo")
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        raise Refusal("not a regular file")
    if status.st_size == 0:
        raise Refusal(_EMPTY)
    return path.open("rb")


def open_image(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        header = file.read(32)
        if header[4:8] != b"ftyp" or header[8:12] not in _HEIF_BRANDS or b"avif" in header:
            raise
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise Refusal("HEIC photos need a decoder: pip install pillow-heif") from None
    if _is_cut_heif(file):
        raise Refusal("the file is cut short")
    file.seek(0)
    return HeifImageFile(file)


def _is_cut_heif(file: BinaryIO) -> bool:
    """Whether the box of pixel data runs past the end of the file. The decoder does not report lost tiles."""
    end, position = file.seek(0, os.SEEK_END), 0
    while position < end:
        file.seek(position)
        header = file.read(16)
        length = int.from_bytes(header[:4])
        if length == 1:  # A 64-bit length follows the box's name.
            length = int.from_bytes(header[8:])
        position += length or end - position
        if header[4:8] == b"mdat":
            return position > end
    return False
