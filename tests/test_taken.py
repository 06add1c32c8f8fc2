import io
from datetime import datetime

import pytest
from PIL import ExifTags, Image, ImageFile

from seesay.data.taken import date_taken
from tests.test_photos import png_chunk, run_python, saved, scene

WHEN = datetime(2021, 3, 4, 5, 6, 7)
STAMP = "2021:03:04 05:06:07"
XMP = b'<rdf:Description xmp:CreateDate="2021-03-04T05:06:07.25-08:00"/>'


def dated(original=None, digitized=None, modified=None):
    exif = Image.Exif()
    camera = {ExifTags.Base.DateTimeOriginal: original, ExifTags.Base.DateTimeDigitized: digitized}
    exif[ExifTags.IFD.Exif] = {tag: value for tag, value in camera.items() if value is not None}
    if modified:
        exif[ExifTags.Base.DateTime] = modified
    return exif.tobytes()


@pytest.mark.parametrize("extension", ["jpg", "mpo", "png", "webp", "avif", "tif"])
def test_every_format_without_decoding(tmp_path, monkeypatch, extension):
    path = saved(scene(), tmp_path / f"a.{extension}", exif=dated(STAMP))
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    assert date_taken(path) == WHEN


def test_heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(scene()).save(tmp_path / "a.heic", exif=dated(STAMP))
    assert date_taken(tmp_path / "a.heic") == WHEN


@pytest.mark.parametrize(
    "chunk", [png_chunk(b"eXIf", dated(STAMP)[6:]), png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP)]
)
def test_png_metadata_after_the_pixels(tmp_path, monkeypatch, chunk):
    plain = saved(scene(), io.BytesIO(), format="PNG").getvalue()
    (tmp_path / "a.png").write_bytes(plain[:-12] + chunk + plain[-12:])
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    assert date_taken(tmp_path / "a.png") == WHEN


@pytest.mark.parametrize(
    "options",
    [
        {"exif": dated(STAMP, "2001:01:01", "2002:01:01"), "xmp": XMP.replace(b"2021", b"2003")},
        {"exif": dated("0000:00:00 00:00:00", STAMP, "2002:01:01"), "xmp": XMP.replace(b"2021", b"2003")},
        {"exif": dated(modified="2002:01:01"), "xmp": XMP},
        {"exif": b"Exif\0\0junk", "xmp": b"<photoshop:DateCreated>2021-03-04T05:06:07</photoshop:DateCreated>"},
        {"exif": dated("", "junk", STAMP)},
    ],
)
def test_the_most_trusted_field_wins(tmp_path, options):
    assert date_taken(saved(scene(), tmp_path / "a.jpg", **options)) == WHEN


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2021-03-04T05:06:07+09:00", WHEN),
        ("2021/3/4 5:6:7\0junk", WHEN),
        ("2021.03.04 05-06-07", WHEN),
        ("2021: 3: 4  5: 6: 7", WHEN),
        ("20210304_050607", WHEN),
        (STAMP.encode(), WHEN),
        ("2021-03-04T05:06-08:00", WHEN.replace(second=0)),
        ("2021:03:04   :  :  ", datetime(2021, 3, 4)),
        ("2021:03:04 99:00:00", datetime(2021, 3, 4)),
        ("    :  :     :  :  ", None),
        ("0001:01:01 00:00:00", None),
        ("2021:02:30 05:06:07", None),
        ("2021:00:00 00:00:00", None),
        ("2021-11", None),
        (7, None),
    ],
)
def test_ways_of_writing_a_date(tmp_path, stamp, expected):
    assert date_taken(saved(scene(), tmp_path / "a.jpg", exif=dated(stamp))) == expected


def test_files_without_a_date(tmp_path):
    (tmp_path / "text.jpg").write_text("hello")
    paths = [tmp_path, tmp_path / "missing.jpg", tmp_path / "text.jpg", saved(scene(), tmp_path / "a.gif")]
    assert [date_taken(path) for path in paths] == [None] * 4


def test_importing_it_does_not_import_pillow():
    assert run_python("import sys, seesay.data.taken; print('PIL' in sys.modules)").stdout == "False\n"
