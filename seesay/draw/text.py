"""Set wrapped, coloured text as a block of pixels."""

import math
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from PIL import Image, ImageDraw

from seesay.draw.fonts import font_for
from seesay.draw.layout import wrap

_LINE_SPACING = 1.3
_BASELINE = 1.0


def text_block(
    runs: Sequence[tuple[str, str]], size: int, max_width: int, background: str, padding: tuple[int, int]
) -> Image.Image:
    """Runs of (text, colour) as one paragraph, on a background just large enough to hold it."""
    text = "".join(_printable(character) for run, _ in runs for character in run)
    colours = [colour for run, colour in runs for _ in run]
    font = font_for(text, size)
    lines = wrap(text, font.getlength, max_width - 2 * padding[0])
    width = math.ceil(max((font.getlength(text[line]) for line in lines), default=0))
    line_height = round(size * _LINE_SPACING)
    block = Image.new("RGB", (width + 2 * padding[0], len(lines) * line_height + 2 * padding[1]), background)
    draw = ImageDraw.Draw(block)
    right_to_left = _reads_right_to_left(text)
    for row, line in enumerate(lines):
        y = padding[1] + row * line_height + round(size * _BASELINE)
        start = line.start
        for colour, same_colour in groupby(colours[line]):
            end = start + len(list(same_colour))
            if right_to_left:
                x = width - font.getlength(text[line.start : end])
            else:
                x = font.getlength(text[line.start : start])
            # Spaces at the ends of a run would land on the wrong side of right-to-left text.
            run = text[start:end]
            x += font.getlength(" ") * (len(run) - len(run.rstrip() if right_to_left else run.lstrip()))
            draw.text((padding[0] + x, y), run.strip(), fill=colour, font=font, anchor="ls")
            start = end
    return block


def _printable(character: str) -> str:
    category = unicodedata.category(character)
    return "?" if category == "Cs" else " " if character.isspace() or category == "Cc" else character


def _reads_right_to_left(text: str) -> bool:
    directions = (unicodedata.bidirectional(character) for character in text)
    return next((each != "L" for each in directions if each in ("L", "R", "AL")), False)
