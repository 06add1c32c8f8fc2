import errno
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageColor, ImageFont

from seesay.draw import Label, draw_captions, draw_snippets, fonts, is_drawing, save_picture
from seesay.draw.fonts import font_for
from seesay.draw.layout import Rect, place_tags, wrap
from seesay.draw.pictures import DARK, PALETTE
from seesay.draw.text import text_block
from seesay.errors import PhotoError, SeesayError

STAGE = (1000, 750)
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
rects = st.builds(
    lambda x, y, width, height: Rect(x, y, min(x + width, STAGE[0]), min(y + height, STAGE[1])),
    *(st.integers(0, side - 1) for side in STAGE),
    *(st.integers(1, side) for side in STAGE),
)


def grey_photo(folder, size=(400, 300), **options):
    Image.new("RGB", size, "grey").save(folder / "photo.jpg", **options)
    return folder / "photo.jpg"


def where(picture, colour):
    return (np.asarray(picture) == ImageColor.getrgb(colour)).all(axis=2)


def strip_of(picture):
    return picture.crop((0, STAGE[1], *picture.size))


@quick
@given(st.lists(st.tuples(rects, st.tuples(st.integers(1, 1100), st.integers(1, 200))), max_size=20))
def test_tags_stay_inside_and_apart(items):
    places = place_tags([box for box, _ in items], [size for _, size in items], STAGE)
    for place, (_, size) in zip(places, items, strict=True):
        if place:
            assert (place.right - place.left, place.bottom - place.top) == size
            assert min(place) >= 0 and place.right <= STAGE[0] and place.bottom <= STAGE[1]
    for a, b in combinations(filter(None, places), 2):
        assert a.right <= b.left or b.right <= a.left or a.bottom <= b.top or b.bottom <= a.top


@quick
@given(st.lists(rects, max_size=20))
def test_there_is_always_room_for_twenty_numbers(boxes):
    assert None not in place_tags(boxes, [(36, 29)] * len(boxes), STAGE)


def test_a_tag_sits_on_its_box_or_just_inside():
    boxes = [Rect(300, 200, 600, 500), Rect(0, 0, *STAGE)]
    assert place_tags(boxes, [(100, 30)] * 2, STAGE) == [Rect(300, 170, 400, 200), Rect(0, 0, 100, 30)]


@quick
@given(st.text("ab 猫", max_size=80), st.integers(1, 20))
def test_wrapping_fits_and_loses_nothing(text, width):
    lines = [text[line] for line in wrap(text, len, width)]
    assert all(0 < len(line) <= width for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_every_colour_is_legible_against_the_dark():
    def luminance(colour):
        return np.dot(((np.array(ImageColor.getrgb(colour)) / 255 + 0.055) / 1.055) ** 2.4, (0.21, 0.72, 0.07))

    assert len(set(PALETTE)) == 20
    assert all((luminance(colour) + 0.05) / (luminance(DARK) + 0.05) > 4.5 for colour in PALETTE)


def test_boxes_are_in_pixels_of_the_upright_full_size_photo(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture = draw_captions(grey_photo(tmp_path, (1800, 2400), exif=exif), "", [Label("a", (600, 900, 1200, 1440))])
    rows, columns = where(picture, PALETTE[0]).nonzero()
    assert picture.size == STAGE
    assert (columns.min(), columns.max() + 1, rows.max() + 1) == (250, 500, 600)


def test_snippets_take_the_colour_of_their_box(tmp_path):
    dog, whole = (50, 50, 200, 200), (0, 0, 400, 300)
    labels = [Label("A dog", dog), Label("in a field", whole), Label("barking", dog)]
    strip = strip_of(draw_snippets(grey_photo(tmp_path), "A dog in a field, barking!", labels))
    first, second, third = (where(strip, colour).nonzero()[1] for colour in PALETTE[:3])
    assert first.min() < second.min() < second.max() < first.max()
    assert third.size == 0


def test_many_captions_move_to_a_legend(tmp_path):
    labels = [Label("a brown dog runs across the grass", (10 * n, 10 * n, 300, 250)) for n in range(19)]
    few, many = (strip_of(draw_captions(grey_photo(tmp_path), "dogs", labels[:count])) for count in (2, 19))
    assert not where(few, PALETTE[0]).any()
    assert all(where(many, colour).any() for colour in PALETTE[:19])


@pytest.mark.parametrize("size", [(1, 1), (32, 32), (20_000, 8), (8, 20_000)])
def test_any_shape_of_photo_and_box(tmp_path, size):
    boxes = [(0, 0, *size), (0, 0, 0, 0), (-5, -5, 1e9, np.inf), (*size, 0, 0), (np.nan, 0, 1, 1)]
    picture = draw_captions(grey_photo(tmp_path, size), "thing", [Label("it", box) for box in boxes])
    assert 720 <= picture.width <= 1800 and 160 <= picture.height <= 1400
    assert all(where(picture, colour).any() for colour in PALETTE[: len(boxes)])


@pytest.mark.parametrize("text", ["", " ", "x" * 300, "рыжий кот", "一只猫" * 40, "قطة", "a\nb\0 🐈 \udce9"])
def test_any_text(tmp_path, text):
    assert draw_snippets(grey_photo(tmp_path), text, [Label(text, (0, 0, 9, 9))]).width == STAGE[0]


def test_right_to_left_text_starts_on_the_right():
    block = text_block([("חתול ", PALETTE[0]), ("שחור", PALETTE[1])], 60, 600, DARK, (0, 0))
    assert where(block, PALETTE[0]).nonzero()[1].min() > where(block, PALETTE[1]).nonzero()[1].max()


def test_a_system_font_is_used_only_for_missing_glyphs():
    bundled = ImageFont.load_default(20).getname()
    assert font_for("a cat", 20).getname() == bundled
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("DejaVu Sans is not installed")
    assert font_for("кот", 20).getname() != bundled


def test_chinese_wraps_between_characters_but_not_before_punctuation_or_inside_a_latin_word():
    text = "一只小狗，在玩ball。它很开心"
    assert [text[line] for line in wrap(text, len, 5)] == ["一只小狗，", "在玩", "ball。", "它很开心"]
    assert [text[line] for line in wrap(text[:7], len, 4)] == ["一只小", "狗，在玩"]


def test_chinese_is_drawn_in_its_own_forms():
    try:
        ImageFont.truetype("NotoSansCJK-Regular.ttc")
    except OSError:
        pytest.skip("Noto Sans CJK is not installed")
    assert [font_for(text, 20).getname()[0] for text in ("直走", "直ぐ")] == ["Noto Sans CJK SC", "Noto Sans CJK JP"]


def test_a_missing_chinese_font_is_named_once(monkeypatch, caplog):
    monkeypatch.setattr(fonts, "_SYSTEM_FONTS", ())
    fonts._warn_once.cache_clear()
    for text in ("a dog", "小狗", "草地"):
        font_for(text, 20)
    assert len(caplog.records) == 1 and "fonts-noto-cjk" in caplog.text


def test_drawing_a_bad_photo(tmp_path):
    with pytest.raises(PhotoError, match="no such file"):
        draw_captions(tmp_path / "missing.jpg", "a cat")


@pytest.mark.parametrize("name", ["out.png", "out.JPG", "new/folder/out.jpeg"])
def test_a_drawing_may_replace_a_drawing(tmp_path, name):
    out = tmp_path / name
    for side in (4, 8):
        save_picture(Image.new("RGB", (side, side)), out)
    with Image.open(out) as image:
        assert image.size == (8, 8)
    assert is_drawing(out)
    assert list(out.parent.iterdir()) == [out]


def test_a_users_file_is_never_replaced(tmp_path):
    photo = grey_photo(tmp_path)
    original = photo.read_bytes()
    (tmp_path / "link.jpg").symlink_to(photo)
    (tmp_path / "dead-link.jpg").symlink_to(tmp_path / "unplugged")
    (tmp_path / "notes.png").write_text("mine")
    (tmp_path / "folder.png").mkdir()
    for out in list(tmp_path.iterdir()):
        with pytest.raises(SeesayError, match="not drawn by seesay"):
            save_picture(Image.new("RGB", (4, 4)), out)
    assert photo.read_bytes() == original


@pytest.mark.parametrize(("name", "cause"), [("a.gif", "must end in"), ("photo.jpg/a.png", "not a folder")])
def test_a_bad_destination(tmp_path, name, cause):
    grey_photo(tmp_path)
    with pytest.raises(SeesayError, match=cause):
        save_picture(Image.new("RGB", (4, 4)), tmp_path / name)


def test_a_full_disk_keeps_the_earlier_drawing(tmp_path, monkeypatch):
    def fill_disk(image, path, *arguments, **options):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    out = tmp_path / "out.png"
    save_picture(Image.new("RGB", (4, 4)), out)
    monkeypatch.setattr(Image.Image, "save", fill_disk)
    with pytest.raises(SeesayError, match="no space left"):
        save_picture(Image.new("RGB", (8, 8)), out)
    assert is_drawing(out)
    assert list(tmp_path.iterdir()) == [out]
