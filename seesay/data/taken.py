"""When a photo was taken, from its metadata alone."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from seesay.locations import as_path

if TYPE_CHECKING:
    from PIL import Image, PngImagePlugin

_EXIF_FOLDER, _ORIGINAL, _DIGITIZED, _MODIFIED, _XMP = 0x8769, 0x9003, 0x9004, 0x0132, 0x02BC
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
    from seesay.data.raw import is_raw, raw_exif

    with suppress(Exception), open_file(path := as_path(path)) as file:
        if is_raw(path, file):
            exif = raw_exif(file)
            return _most_trusted_date(exif, exif.get(_XMP))
        with open_image(file) as image:
            return _most_trusted_date(*_metadata(image))
    return None


def _metadata(image: "Image.Image") -> tuple["Image.Exif", object]:
    """EXIF and XMP. Damage to one does not hide the other."""
    from PIL import Image, PngImagePlugin

    if isinstance(image, PngImagePlugin.PngImageFile):
        with suppress(Exception):
            _read_trailing_chunks(image)
    exif = Image.Exif()
    with suppress(Exception):
        exif = Image.Image.getexif(image)  # PNG's own getexif decodes the pixels.
    return exif, image.info.get("xmp")


def _most_trusted_date(exif: "Image.Exif", xmp: object) -> datetime | None:
    fields: dict[int, object] = {}
    with suppress(Exception):
        fields.update((tag, exif.get(tag)) for tag in (_ORIGINAL, _DIGITIZED, _MODIFIED))
        fields.update(exif.get_ifd(_EXIF_FOLDER))
    stated = [fields.get(_ORIGINAL), fields.get(_DIGITIZED)]
    for name in _XMP_PROPERTIES:
        stated += re.findall(rf"""{name}\s*(?:=\s*["']|>)([^"'<]*)""", _text(xmp))
    stated.append(fields.get(_MODIFIED))
    return next(filter(None, map(_parse, stated)), None)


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
