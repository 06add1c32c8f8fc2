import io
import os
import sys

import numpy as np
import pytest
import tifffile
from PIL import ImageOps

from seesay.data import photos
from seesay.data.photos import read_photo, squash
from seesay.data.taken import date_taken
from seesay.errors import PhotoError
from tests.test_photos import AWKWARD_NAMES, difference, saved, scene, turned
from tests.test_taken import STAMP, WHEN, dated

pytest.importorskip("rawpy")

SENSOR = (384, 256)
XYZ_TO_SRGB = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]


def negative(size):
    """A preview that cannot be mistaken for the developed sensor data."""
    return ImageOps.invert(scene(*size))


def write_dng(path, preview=None, orientation=1, compress=True):
    """`scene` as a Bayer sensor with sRGB primaries would record it."""
    light = (np.asarray(scene(*SENSOR)) / 255) ** 2 * 65535
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    camera = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (36867, "s", 0, STAMP),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in XYZ_TO_SRGB for part in (value, 10_000)]),
        (50728, "2I", 3, [1] * 6),
        (50778, "H", 1, 21),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "I", 1, 65535)]
    with tifffile.TiffWriter(path) as tiff:
        if preview:
            tiff.write(np.asarray(preview), subfiletype=1, subifds=1, extratags=camera, rowsperstrip=preview.height)
        tiff.write(mosaic, photometric="cfa", subfiletype=0, extratags=sensor if preview else sensor + camera)
    if preview and compress:
        replace_preview(path, saved(preview, io.BytesIO(), format="JPEG").getvalue())
    return path


def replace_preview(path, jpeg):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        page = tiff.pages.first
        page.tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
        page.tags["StripByteCounts"].overwrite(len(jpeg))
        tiff.filehandle.seek(page.dataoffsets[0])
        tiff.filehandle.write(jpeg)


def upright(image, orientation):
    image.info["exif"] = turned(orientation).tobytes()
    return ImageOps.exif_transpose(image)


def looks_like(photo, image):
    return difference(squash(photo, 16), image.resize((16, 16))) < 12


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("min_side", [None, 64, 200])
def test_the_sensor_is_developed_upright(tmp_path, orientation, min_side):
    photo = read_photo(write_dng(tmp_path / "a.DNG", orientation=orientation), min_side)
    expected = upright(scene(*SENSOR), orientation)
    assert photo.size == expected.size
    assert min(photo.image.size) == (64 if min_side == 64 else 256)
    assert looks_like(photo, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compress", [True, False])
def test_a_large_preview_stands_for_the_whole_photo(tmp_path, orientation, compress):
    photo = read_photo(write_dng(tmp_path / "a.dng", negative((192, 128)), orientation, compress), 64)
    assert photo.size == upright(scene(*SENSOR), orientation).size
    assert looks_like(photo, upright(negative(SENSOR), orientation))


@pytest.mark.parametrize(
    ("size", "min_side"), [((48, 32), 64), ((192, 128), None), ((192, 108), 64), ((128, 192), 64), ((160, 120), 64)]
)
def test_a_small_cropped_or_turned_preview_is_not_used(tmp_path, size, min_side):
    assert looks_like(read_photo(write_dng(tmp_path / "a.dng", negative(size)), min_side), scene(*SENSOR))


def test_a_damaged_preview_is_not_used(tmp_path):
    path = write_dng(tmp_path / "a.dng", negative((192, 128)))
    replace_preview(path, saved(negative((192, 128)), io.BytesIO(), format="JPEG").getvalue()[:-300])
    assert looks_like(read_photo(path, 64), scene(*SENSOR))


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_names(tmp_path, name):
    path = write_dng(tmp_path / "a.dng").rename(tmp_path / f"{name}.dng")
    assert (read_photo(path, 64).size, date_taken(path)) == (SENSOR, WHEN)


def test_a_jpeg_with_a_raw_name(tmp_path):
    path = saved(scene(), tmp_path / "a.dng", format="JPEG", exif=dated(STAMP))
    assert (read_photo(path).size, date_taken(path)) == (scene().size, WHEN)


@pytest.mark.parametrize("kept", [3, 200, 50_000])
def test_a_cut_file(tmp_path, kept):
    os.truncate(write_dng(tmp_path / "a.dng"), kept)
    with pytest.raises(PhotoError, match="damaged or cut short"):
        read_photo(tmp_path / "a.dng", 64)


def test_the_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(PhotoError, match="384 x 256 pixels is larger"):
        read_photo(write_dng(tmp_path / "a.dng"), 64)


def test_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(PhotoError, match=r"pip install rawpy$"):
        read_photo(write_dng(tmp_path / "a.dng", negative((192, 128))), 64)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.nef", dated(STAMP)[6:]),
        ("a.orf", b"MMOR" + dated(STAMP)[10:]),
        ("a.raf", b"FUJIFILMCCD-RAW " + saved(scene(), io.BytesIO(), format="JPEG", exif=dated(STAMP)).getvalue()),
        ("a.cr3", b"\0\0\0\x18ftypcrx \0\0\0\0CMT2" + dated(STAMP)[6:]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_date_in_each_kind_of_container(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert date_taken(tmp_path / name) == WHEN
