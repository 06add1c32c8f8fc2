"""Camera RAW files: their EXIF, and their pixels through rawpy."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from seesay.data.folders import RAW_EXTENSIONS
from seesay.data.opening import Refusal

if TYPE_CHECKING:
    import rawpy

_ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # From LibRaw's numbering to EXIF's.
_SHAPE_TOLERANCE = 0.03  # A preview leaves out a thin border of the sensor.
_JPEG_MAGIC = b"\xff\xd8\xff"
_TIFF_MAGIC = {b"II": b"II*\0", b"MM": b"MM\0*"}
_EXIF_MARKERS = (b"CMT2", b"Exif\0\0")  # Canon's CR3 box, and the JPEG that opens Fujifilm's RAF.
_HEADER_BYTES = 2**20


def is_raw(path: Path, file: BinaryIO) -> bool:
    """Most RAW files pass for TIFFs, so the name has to decide. Cloud exports keep that name on JPEG copies."""
    if not path.name.lower().endswith(RAW_EXTENSIONS):
        return False
    magic = file.read(len(_JPEG_MAGIC))
    file.seek(0)
    return magic != _JPEG_MAGIC


def raw_exif(file: BinaryIO) -> Image.Exif:
    """Read without rawpy, which unpacks the whole sensor before it tells a date."""
    exif = Image.Exif()
    header = file.read(_HEADER_BYTES)
    if header[:4] in _TIFF_MAGIC.values():
        file.seek(0)
        exif.load_from_fp(file)
    elif header[:2] in _TIFF_MAGIC:  # Olympus and Panasonic write TIFF under magic numbers of their own.
        exif.load(_TIFF_MAGIC[header[:2]] + header[4:])
    else:
        exif.load(next((header.partition(marker)[2] for marker in _EXIF_MARKERS if marker in header), b""))
    return exif


class RawFile:
    """`size` and both pictures are as the sensor lay: `orientation`, in EXIF's numbering, turns them upright."""

    def __init__(self, raw: "rawpy.RawPy") -> None:
        self._raw = raw
        sizes = raw.sizes
        stretch = sizes.pixel_aspect
        self.size = (round(sizes.width * max(stretch, 1)), round(sizes.height / min(stretch, 1)))
        self.orientation = _ORIENTATION_OF_FLIP[sizes.flip & 7]

    def preview(self, min_side: int | None) -> Image.Image | None:
        """The camera's own rendering, if it is whole, large enough, and neither cropped, padded nor turned."""
        import rawpy

        try:
            data = self._raw.extract_thumb().data
            image = Image.open(io.BytesIO(data), formats=["JPEG"]) if isinstance(data, bytes) else Image.fromarray(data)
            if not self._is_served_by(image.size, min_side):
                return None
            if min_side:
                image.draft(None, (min_side, min_side))
            image.load()
        except (rawpy.LibRawError, OSError):
            return None
        return image

    def develop(self, min_side: int | None) -> Image.Image:
        """sRGB from the sensor's data. Half size needs no demosaicing, and is several times quicker."""
        half_size = min_side is not None and min(self.size) >= 2 * min_side
        return Image.fromarray(self._raw.postprocess(half_size=half_size, use_camera_wb=True, user_flip=0).squeeze())

    def _is_served_by(self, size: tuple[int, int], min_side: int | None) -> bool:
        if min_side is None or min_side >= min(self.size):
            return size == self.size
        same_shape = math.isclose(size[0] / size[1], self.size[0] / self.size[1], rel_tol=_SHAPE_TOLERANCE)
        return same_shape and min(size) >= min_side


@contextmanager
def open_raw(file: BinaryIO) -> Iterator[RawFile]:
    try:
        import rawpy
    except ImportError:
        raise Refusal("RAW photos need a decoder: pip install rawpy") from None
    try:
        with rawpy.imread(file) as raw:  # Not by name: rawpy takes only UTF-8 ones.
            yield RawFile(raw)
    except rawpy.LibRawError as error:
        raise Refusal("the RAW file is damaged or cut short, or rawpy does not know its camera") from error
