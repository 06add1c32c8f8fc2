import io
import os
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo

from seesay.data import photos
from seesay.data.folders import expand_paths
from seesay.data.photos import read_photo, squash
from seesay.errors import PhotoError

REPOSITORY = Path(__file__).parents[1]
SAMPLES = REPOSITORY.parent / "shared/data/formats"
WHITE = (255, 255, 255)
AWKWARD_NAMES = ["100%s [a] (b) 🐈", *([os.fsdecode(b"caf\xe9")] if sys.platform == "linux" else [])]
quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def scene(width=96, height=64):
    """Smooth, and different under every flip and turn."""
    x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    return Image.fromarray(np.dstack([x, y, 255 - x]).astype(np.uint8))


def difference(first, second):
    return np.abs(np.asarray(first, dtype=int) - np.asarray(second, dtype=int)).mean()


def saved(image, path, **options):
    image.save(path, **options)
    return path


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_header_only(width, height):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b"")


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("photos")


@pytest.fixture
def heic(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(scene()).save(tmp_path / "a.heic", quality=90)
    return tmp_path / "a.heic"


def test_a_photo_of_the_right_size_is_untouched(tmp_path):
    path = saved(scene(224, 224), tmp_path / "a.jpg")
    with Image.open(path) as plain:
        np.testing.assert_array_equal(squash(read_photo(path, 224), 224), np.asarray(plain), strict=True)


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "avif", "tif", "gif", "bmp", "ppm"])
@pytest.mark.parametrize("size", [(96, 64), (1, 1)])
def test_every_format(tmp_path, extension, size):
    photo = read_photo(saved(scene(*size), tmp_path / f"a.{extension}"), 224)
    assert (photo.size, photo.image.mode) == (size, "RGB")
    assert difference(photo.image, scene(*size)) < 6


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_rotation_is_applied_once(tmp_path, extension, orientation):
    path = saved(scene(), tmp_path / f"a.{extension}", exif=turned(orientation))
    expected = scene()
    expected.info["exif"] = turned(orientation).tobytes()
    expected = ImageOps.exif_transpose(expected)
    for min_side in (None, 32):
        photo = read_photo(path, min_side)
        assert photo.size == expected.size
        assert difference(photo.image.resize(expected.size), expected) < 4
        assert not photo.image.getexif()


def test_rotation_from_xmp(tmp_path):
    assert read_photo(saved(scene(), tmp_path / "a.jpg", xmp=b'<x tiff:Orientation="6"/>')).size == (64, 96)


@quick
@given(
    size=st.tuples(st.integers(1, 700), st.integers(1, 700)),
    min_side=st.integers(32, 200),
    orientation=st.integers(1, 8),
    kind=st.sampled_from(["RGB.jpg", "L.jpg", "CMYK.jpg", "RGBA.png", "P.png", "RGB.tif"]),
)
def test_reduced_decode_matches_the_plain_one(folder, size, min_side, orientation, kind):
    path = saved(scene(*size).convert(Path(kind).stem), folder / kind, exif=turned(orientation))
    plain, reduced = read_photo(path), read_photo(path, min_side)
    assert reduced.size == plain.size == plain.image.size
    assert min(min_side, *size) <= min(reduced.image.size) <= 2 * min_side
    assert difference(squash(reduced, 16), squash(plain, 16)) < 4


def test_bands_join_without_a_seam(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "_BAND_PIXELS", 1000)
    photo = read_photo(saved(scene(101, 67), tmp_path / "a.png"), 20)
    assert difference(photo.image, scene(101, 67).reduce(3)) == 0


@pytest.mark.parametrize("size", [(3000, 30), (30, 3000)])
def test_a_long_panorama_is_reduced_although_it_is_thin(tmp_path, monkeypatch, size):
    monkeypatch.setattr(photos, "_MAX_REDUCED_PIXELS", 10_000)
    photo = read_photo(saved(scene(*size), tmp_path / "a.png"), 20)
    assert photo.size == size
    assert difference(photo.image, scene(*size).reduce(3)) == 0


def test_a_png_with_megabytes_of_xmp(tmp_path):
    history = PngInfo()
    history.add_itxt("XML:com.adobe.xmp", "<rdf:li/>" * 300_000, zip=True)
    assert difference(read_photo(saved(scene(), tmp_path / "a.png", pnginfo=history)).image, scene()) == 0


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_awkward_names(tmp_path, name):
    for extension in ("JPG", "tif"):
        path = saved(scene(), tmp_path / f"{name}.{extension}")
        assert difference(read_photo(path).image, scene()) < 3


@pytest.mark.parametrize("mode", ["CMYK", "LAB"])
def test_other_colour_spaces(tmp_path, mode):
    assert difference(read_photo(saved(scene().convert(mode), tmp_path / "a.tif")).image, scene()) < 3


def test_an_icc_profile_is_applied_in_every_thread(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    renamed = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    path = saved(scene(), tmp_path / "a.png", icc_profile=renamed)
    with ThreadPoolExecutor(4) as pool:
        for photo in pool.map(read_photo, [path] * 16):
            assert difference(photo.image, np.asarray(scene())[..., ::-1]) < 1


def test_a_damaged_profile_is_ignored(tmp_path):
    assert difference(read_photo(saved(scene(), tmp_path / "a.png", icc_profile=b"junk")).image, scene()) == 0


def test_png_gamma(tmp_path):
    linear = PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100_000))
    path = saved(Image.new("L", (1, 1), 128), tmp_path / "a.png", pnginfo=linear)
    assert read_photo(path).image.getpixel((0, 0)) == (186, 186, 186)


@pytest.mark.parametrize(
    ("levels", "dtype", "expected"),
    [
        ([0, 25700, 51400], "<u2", [0, 100, 200]),
        ([0, 25700, 51400], ">u2", [0, 100, 200]),
        ([0, 819, 4095], "<u2", [0, 51, 255]),
        ([0, 0, 0], "<u2", [0, 0, 0]),
        ([np.nan, 0.2, 1], "<f4", [0, 51, 255]),
    ],
)
def test_deep_grey(tmp_path, levels, dtype, expected):
    path = saved(Image.fromarray(np.array([levels], dtype)), tmp_path / "a.tif")
    assert np.asarray(read_photo(path).image)[0, :, 0].tolist() == expected


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "I;16", "RGB"])
@pytest.mark.parametrize("min_side", [None, 2])
def test_transparency_turns_white(tmp_path, mode, min_side):
    options = {} if mode.endswith("A") else {"transparency": (0, 0, 0) if mode == "RGB" else 0}
    path = saved(Image.new(mode, (8, 8)), tmp_path / "a.png", **options)
    assert read_photo(path, min_side).image.getpixel((0, 0)) == WHITE


@pytest.mark.parametrize("extension", ["gif", "tif", "webp", "mpo"])
def test_the_first_frame_is_the_photo(tmp_path, extension):
    first, second = Image.new("RGB", (8, 8), "red"), Image.new("RGB", (8, 8), "blue")
    path = saved(first, tmp_path / f"a.{extension}", save_all=True, append_images=[second])
    assert difference(read_photo(path).image, first) < 3


def test_heic(heic):
    assert difference(read_photo(heic).image, scene()) < 4


def test_a_cut_heic(heic):
    os.truncate(heic, heic.stat().st_size - 10)
    with pytest.raises(PhotoError, match=r"the file is cut short$"):
        read_photo(heic)


def test_heic_without_the_extra(heic, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PhotoError, match=r"pip install pillow-heif$"):
        read_photo(heic)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (Path.touch, "empty"),
        (Path.mkdir, "a folder"),
        (lambda path: os.mkfifo(path), "not a regular file"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: path.write_text("hello"), "not a photo"),
        (lambda path: scene().save(path, "EPS"), "not a photo"),
        (lambda path: os.truncate(saved(scene(), path), 900), "cut short"),
        (lambda path: path.write_bytes(png_header_only(20_000, 20_000)), "250 megapixels"),
        (lambda path: path.write_bytes(png_header_only(90_000, 90_000)), "250 megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_errors_name_the_path_and_the_cause(tmp_path, make, cause):
    path = tmp_path / "a.jpg"
    make(path)
    with pytest.raises(PhotoError) as caught:
        read_photo(path, 224)
    named, _, reason = str(caught.value).partition(": ")
    assert named == str(path)
    assert cause in reason


def test_a_forbidden_file(tmp_path):
    path = saved(scene(), tmp_path / "a.jpg")
    path.chmod(0)
    if os.access(path, os.R_OK):
        pytest.skip("this user can read anything")
    with pytest.raises(PhotoError, match="permission denied"):
        read_photo(path)


@quick
@given(format=st.sampled_from(["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"]), kept=st.floats(0, 0.9))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_file_gives_one_line(folder, format, kept):
    whole = saved(scene(), io.BytesIO(), format=format).getvalue()
    (folder / "cut").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(PhotoError) as caught:
        read_photo(folder / "cut", 16)
    assert "\n" not in str(caught.value)


def test_reading_is_silent_and_imports_nothing_heavy(tmp_path):
    cut_exif = saved(scene(), tmp_path / "a.jpg", exif=turned(6).tobytes()[:-8])
    code = """
import sys
from seesay.data.photos import read_photo
read_photo(sys.argv[1])
print({"torch", "pillow_heif", "rawpy"} & set(sys.modules))
"""
    result = run_python(code, cut_exif)
    assert (result.stdout, result.stderr) == ("set()\n", "")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_200_megapixels_in_little_memory(tmp_path):
    path = saved(Image.new("L", (16320, 12240)), tmp_path / "a.jpg")
    code = """
import re, sys
from seesay.data.photos import read_photo
assert read_photo(sys.argv[1], 224).size == (16320, 12240)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    result = run_python(code, path)
    assert int(result.stdout) < 120_000
    assert result.stderr == ""


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample files are not part of the repository")
def test_sample_files():
    pytest.importorskip("pillow_heif")
    read = {path.name: read_photo(path, 128) for path in expand_paths([SAMPLES])}
    for prefix, reference in [
        ("Landscape", "Landscape_1.jpg"),
        ("Portrait", "Portrait_1.jpg"),
        ("hopper.", "hopper.png"),
        ("hopper_orientation", "hopper.png"),
        ("hopper_16bit", "hopper_gray.jpg"),
        ("g4_orientation", "g4_orientation_1.tif"),
        ("pil_sample", "pil_sample_rgb.jpg"),
        ("transparent", "transparent.png"),
    ]:
        for name in (name for name in read if name.startswith(prefix)):
            assert read[name].size == read[reference].size, name
            assert difference(squash(read[name], 32), squash(read[reference], 32)) < 6, name
    assert read["arrow.heic"].size == (3024, 4032)
