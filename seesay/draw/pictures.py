"""Draw a photo with tagged boxes, above a strip of text."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from seesay.data.photos import read_photo
from seesay.draw.layout import Rect, area, place_tags
from seesay.draw.text import text_block

Box = tuple[float, float, float, float]

# All light, so that each reads on the dark strip and under dark text. The most distinct come first.
PALETTE = (
    *("#ffd23f", "#4cc9ff", "#ff7eb6", "#6ee87a", "#ff9442", "#b79cff", "#3df0d5", "#ff6b61"),
    *("#d4f542", "#f279f2", "#7fa3ff", "#ffc9a3", "#2fc48d", "#c4e8ff", "#d9a520", "#ffc7e8"),
    *("#9bbf4a", "#fff3b0", "#5fb8b8", "#c99a8a"),
)
DARK = "#14171c"
_LIGHT = "#f2f4f7"

_PHOTO_AREA = 1000 * 750
_MAX_PHOTO_SIZE = (1800, 1100)
_MIN_STAGE_SIZE = (720, 160)
_MARGIN = 24
_OUTLINE = 4
_SENTENCE_SIZE = 28
_TAG_SIZE = 19
_TAG_PADDING = (7, 2)
_MAX_TAG_WIDTH = 340
_MAX_TAG_COVER = 0.1
_LEGEND_COLUMN_WIDTH = 420


class Label(NamedTuple):
    """`box` is (x1, y1, x2, y2) in pixels of the upright, full-size photo."""

    text: str
    box: Box


class _Region(NamedTuple):
    text: str
    colour: str


def draw_snippets(path: Path, sentence: str, labels: Sequence[Label]) -> Image.Image:
    """The photo above its sentence, with each snippet in the colour of its box.

    The labels' texts are pieces of `sentence`, in order. Snippets with the same box share a tag and a colour.
    """
    regions = _group_by_box(labels)
    runs, position = [], 0
    for text, box in labels:
        start = sentence.find(text, position)
        if start >= 0:
            runs += [(sentence[position:start], _LIGHT), (text, regions[_key(box)].colour)]
            position = start + len(text)
    return _draw(path, regions, [*runs, (sentence[position:], _LIGHT)])


def draw_captions(path: Path, caption: str, labels: Sequence[Label] = ()) -> Image.Image:
    """The photo above its caption, with a caption for each region in the colour of its box."""
    return _draw(path, _group_by_box(labels), [(caption, _LIGHT)])


def _key(box: Sequence[float]) -> Box:
    x1, y1, x2, y2 = map(float, box)
    return x1, y1, x2, y2


def _group_by_box(labels: Sequence[Label]) -> dict[Box, _Region]:
    texts: dict[Box, list[str]] = {}
    for text, box in labels:
        texts.setdefault(_key(box), []).append(text.strip())
    return {
        box: _Region(" / ".join(dict.fromkeys(shared)), colour)
        for (box, shared), colour in zip(texts.items(), cycle(PALETTE))
    }


def _draw(path: Path, by_box: dict[Box, _Region], runs: Sequence[tuple[str, str]]) -> Image.Image:
    stage, boxes = _stage_photo(path, list(by_box))
    regions = list(by_box.values())
    tags = [_tag(region.text, region.colour) for region in regions]
    places = place_tags(boxes, [tag.size for tag in tags], stage.size)
    cover = sum(math.prod(tag.size) for tag in tags) / math.prod(stage.size)

    strip = []
    if any(text.strip() for text, _ in runs):
        strip.append(text_block(runs, _SENTENCE_SIZE, stage.width - 2 * _MARGIN, DARK, (0, 0)))
    if cover > _MAX_TAG_COVER or None in places:  # So many words would hide the photo: number the boxes.
        tags = [_tag(str(number), region.colour) for number, region in enumerate(regions, start=1)]
        places = place_tags(boxes, [tag.size for tag in tags], stage.size)
        strip.append(_legend(regions, tags, stage.width - 2 * _MARGIN))

    _outline_boxes(stage, boxes, [region.colour for region in regions], places)
    for tag, place in zip(tags, places, strict=True):
        if place:
            stage.paste(tag, place)
    return _stack(stage, strip)


def _stage_photo(path: Path, boxes: Sequence[Box]) -> tuple[Image.Image, list[Rect]]:
    """The photo at drawing size, centred on a stage wide enough for text, and the boxes on that stage."""
    photo = read_photo(path, min_side=math.isqrt(_PHOTO_AREA))
    width, height = photo.size
    scale = min(math.sqrt(_PHOTO_AREA / (width * height)), _MAX_PHOTO_SIZE[0] / width, _MAX_PHOTO_SIZE[1] / height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    stage = Image.new("RGB", (max(size[0], _MIN_STAGE_SIZE[0]), max(size[1], _MIN_STAGE_SIZE[1])), DARK)
    left, top = (stage.width - size[0]) // 2, (stage.height - size[1]) // 2
    stage.paste(photo.image.resize(size, Image.Resampling.LANCZOS), (left, top))

    def span(ends: tuple[float, float], offset: int, length: int) -> tuple[int, int]:
        start, end = sorted(round(min(max(0, at * scale), length)) for at in ends)
        start = min(start, length - 1)
        return offset + start, offset + max(end, start + 1)

    spans = [(span((x1, x2), left, size[0]), span((y1, y2), top, size[1])) for x1, y1, x2, y2 in boxes]
    return stage, [Rect(x1, y1, x2, y2) for (x1, x2), (y1, y2) in spans]


def _tag(text: str, colour: str) -> Image.Image:
    return text_block([(text, DARK)], _TAG_SIZE, _MAX_TAG_WIDTH, colour, _TAG_PADDING)


def _outline_boxes(
    stage: Image.Image, boxes: Sequence[Rect], colours: Sequence[str], tags: Sequence[Rect | None]
) -> None:
    draw = ImageDraw.Draw(stage, "RGBA")
    shadow = DARK + "99"  # Keeps a light outline visible on a light photo.
    for box, colour, tag in sorted(zip(boxes, colours, tags, strict=True), key=lambda each: -area(each[0])):
        draw.rectangle((box.left - 1, box.top - 1, box.right, box.bottom), outline=shadow, width=_OUTLINE + 2)
        if tag:
            draw.rectangle((tag.left - 1, tag.top - 1, tag.right, tag.bottom), outline=shadow)
            draw.line(_leader(tag, box), fill=colour, width=2)
        draw.rectangle((box.left, box.top, box.right - 1, box.bottom - 1), outline=colour, width=_OUTLINE)


def _leader(tag: Rect, box: Rect) -> list[tuple[int, int]]:
    """A line from the middle of a tag to the nearest point of its box's outline. The tag hides most of it."""
    x, y = (tag.left + tag.right) // 2, (tag.top + tag.bottom) // 2
    near_x, near_y = min(max(x, box.left), box.right - 1), min(max(y, box.top), box.bottom - 1)
    on_outline = [(box.left, near_y), (box.right - 1, near_y), (near_x, box.top), (near_x, box.bottom - 1)]
    return [(x, y), min(on_outline, key=lambda point: math.dist(point, (x, y)))]


def _legend(regions: Sequence[_Region], numbers: Sequence[Image.Image], width: int) -> Image.Image:
    columns = max(1, width // _LEGEND_COLUMN_WIDTH)
    column_width = width // columns
    indent = max(number.width for number in numbers) + _MARGIN // 2
    text_width = column_width - indent - _MARGIN // 2
    texts = [text_block([region], _TAG_SIZE, text_width, DARK, (0, _TAG_PADDING[1])) for region in regions]
    rows = math.ceil(len(regions) / columns)
    heights = [max(text.height, numbers[0].height) + _MARGIN // 4 for text in texts]
    height = max(sum(heights[first : first + rows]) for first in range(0, len(regions), rows))
    legend = Image.new("RGB", (width, height), DARK)
    for index, (number, text) in enumerate(zip(numbers, texts, strict=True)):
        column, row = divmod(index, rows)
        left, top = column * column_width + indent, sum(heights[index - row : index])
        legend.paste(number, (left - _MARGIN // 2 - number.width, top))
        legend.paste(text, (left, top))
    return legend


def _stack(stage: Image.Image, strip: Sequence[Image.Image]) -> Image.Image:
    if not strip:
        return stage
    spacing = _MARGIN * 3 // 4
    top = stage.height + spacing
    picture = Image.new("RGB", (stage.width, top + sum(block.height + spacing for block in strip)), DARK)
    picture.paste(stage)
    for block in strip:
        picture.paste(block, (_MARGIN, top))
        top += block.height + spacing
    return picture
