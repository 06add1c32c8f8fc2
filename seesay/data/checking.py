"""Find a data set's unreadable photos before hours are spent on the others."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from seesay.data.dataset import Example, counted
from seesay.data.opening import MAX_PIXELS, open_file, open_image
from seesay.data.photos import read_photo
from seesay.errors import PhotoError, SeesayError
from seesay.progress import progress_bar

_END_OF_JPEG = b"\xff\xd9"


def check_photos(examples: Iterable[Example]) -> None:
    """Raise one error that names the photos that cannot be read."""
    if causes := unreadable(examples):
        raise SeesayError(f"cannot read {counted(list(causes.values()), 'photo', '; ')}")


def unreadable(examples: Iterable[Example]) -> dict[Path, str]:
    """Each such photo, and why."""
    causes = {}
    for path in progress_bar("Checking photos", dict.fromkeys(example.path for example in examples), unit="photo"):
        try:
            if not _is_whole_jpeg(path):
                read_photo(path, min_side=32)
        except PhotoError as error:
            causes[path] = str(error)
    return causes


def _is_whole_jpeg(path: Path) -> bool:
    """Whether its header and its end are sound. The decoder reads through nearly all damage between them."""
    with suppress(Exception), open_file(path) as file, open_image(file) as image:
        file.seek(-len(_END_OF_JPEG), os.SEEK_END)
        return image.format == "JPEG" and math.prod(image.size) <= MAX_PIXELS and file.read() == _END_OF_JPEG
    return False
