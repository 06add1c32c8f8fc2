"""Write drawings to disk without ever replacing a user's own file."""

import os
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from seesay.data.opening import Refusal, open_file
from seesay.errors import SeesayError
from seesay.locations import replacing

_MARKER = "Drawn by seesay"


def save_picture(image: Image.Image, out: Path) -> None:
    """Write a PNG or JPEG, by extension, all at once. Only an earlier drawing may be replaced."""
    extension = out.suffix.lower()
    if extension not in (".png", ".jpg", ".jpeg"):
        raise SeesayError(f"{out}: a drawing's name must end in .png, .jpg or .jpeg")
    if os.path.lexists(out) and not is_drawing(out):
        raise SeesayError(f"{out}: already exists and was not drawn by seesay; choose another name")
    try:
        _write_atomically(image, out, as_png=extension == ".png")
    except FileExistsError as error:
        raise SeesayError(f"{out}: cannot be written: {error.filename} is not a folder") from error
    except OSError as error:
        raise SeesayError(f"{out}: cannot be written: {(error.strerror or str(error)).lower()}") from error


def is_drawing(path: Path) -> bool:
    """Whether `save_picture` wrote this file. Reads only its header."""
    try:
        with open_file(path) as file, Image.open(file, formats=("PNG", "JPEG")) as image:
            return image.info.get("Comment") == _MARKER or image.info.get("comment") == _MARKER.encode()
    except (OSError, ValueError, Refusal, Image.DecompressionBombError):
        return False


def _write_atomically(image: Image.Image, out: Path, as_png: bool) -> None:
    with replacing(out) as scratch:
        if as_png:
            metadata = PngInfo()
            metadata.add_text("Comment", _MARKER)
            image.save(scratch, "PNG", pnginfo=metadata)
        else:
            image.save(scratch, "JPEG", comment=_MARKER, quality=92, subsampling=0)
