"""When a photo was taken, from its metadata alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL import Image, PngImagePlugin

_EXIF_FOLDER, _ORIGINAL, _DIGITIZED, _MODIFIED = 0x8769, 0x9003, 0x9004, 0x0132
_XMP_PROPERTIES = ("exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate", "xap:CreateDate")
_PNG_METADATA_CHUNKS = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
_FIRST_PHOTOGRAPH = 1826

# Year first, with any separators or none. A time zone is left unread, since the time before it is the local one.
_DAY = r"\s*(\d{4})\D{0,2}(\d\d?+)\D{0,2}(\d\d?+)"
_TIME = r"[\sT:_]*(\d\d?)([:.\-/_ ]?) ?(\d\d?)(?:\5 ?(\d\d?))?"
_DATE = re.compile(f"{_DAY}(?:{_TIME})?")


def date_taken(path: Path) -> datetime | None:
    """The local time at which the photo was taken, or None if it does not say. Decodes no pixels and never raises."""
    from seesay.data.opening import open_file, open_image

    with suppress(Exception), open_file(Path(path)) as file, open_image(file) as image:
        return next(filter(None, map(_parse, _stated_dates(image))), None)
    return None


def _stated_dates(image: "Image.Image") -> Iterator[object]:
    """Every field that may hold the date, the most trusted first."""
    from PIL import Image, PngImagePlugin

    if isinstance(image, PngImagePlugin.PngImageFile):
        with suppress(Exception):
            _read_trailing_chunks(image)
    main: Mapping[int, Any] = {}
    camera: Mapping[int, Any] = {}
    with suppress(Exception):  # Damaged EXIF must not hide good XMP.
        main = exif = Image.Image.getexif(image)  # PNG's own getexif decodes the pixels.
        camera = exif.get_ifd(_EXIF_FOLDER)
    yield from (camera.get(_ORIGINAL), main.get(_ORIGINAL), camera.get(_DIGITIZED))
    xmp = _text(image.info.get("xmp"))
    for name in _XMP_PROPERTIES:
        yield from re.findall(rf"""{name}\s*(?:=\s*["']|>)([^"'<]*)""", xmp)
    yield main.get(_MODIFIED)


def _read_trailing_chunks(image: "PngImagePlugin.PngImageFile") -> None:
    """Add to `info` the metadata that follows the pixels, where ImageMagick and others put it."""
    stream, file = image.png, image.fp
    assert stream is not None and file is not None
    file.seek(image.tile[0].offset - 8)
    while (chunk := stream.read())[0] != b"IEND":
        kind, start, length = chunk
        if kind in _PNG_METADATA_CHUNKS:
            stream.call(kind, start, length)
            image.info.update(stream.im_info)
        file.seek(start + length + 4)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return value if isinstance(value, str) else ""


def _parse(value: object) -> datetime | None:
    match = _DATE.match(_text(value))
    if not match or int(match[1]) < _FIRST_PHOTOGRAPH:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.group(1, 2, 3, 4, 6, 7))
    with suppress(ValueError):
        return datetime(year, month, day, hour, minute, second)
    with suppress(ValueError):  # The day is worth having even if the time is junk.
        return datetime(year, month, day)
    return None
