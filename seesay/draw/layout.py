"""Where things go on a picture. Pure geometry: nothing here draws."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from seesay.data.words import HAN

# Chinese breaks between any two characters, but punctuation stays with the character that it opens or closes.
_OPENING, _CLOSING = "（《「『“", "，。、；：！？）》」』”…,.;:!?)"
_UNBROKEN = re.compile(rf"[{_OPENING}]*(?:[{HAN}][{_CLOSING}]*|[^\s{HAN}]+)")


class Rect(NamedTuple):
    """Whole pixels; `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


def wrap(text: str, measure: Callable[[str], float], width: float) -> list[slice]:
    """Cut text into lines no wider than `width`: between words, or inside one that no line could hold.

    >>> wrap("a red kite", len, 5)
    [slice(0, 5, None), slice(6, 10, None)]
    """
    lines: list[slice] = []
    for word in _UNBROKEN.finditer(text):
        start, end = word.span()
        pieces = [(start, end)] if measure(word[0]) <= width else [(at, at + 1) for at in range(start, end)]
        for start, end in pieces:
            if lines and measure(text[lines[-1].start : end]) <= width:
                lines[-1] = slice(lines[-1].start, end)
            else:
                lines.append(slice(start, end))
    return lines


def place_tags(
    boxes: Sequence[Rect], sizes: Sequence[tuple[int, int]], stage: tuple[int, int], gap: int = 3
) -> list[Rect | None]:
    """A place for each box's tag of (width, height): inside the stage and `gap` clear of every other tag.

    Tags sit on a corner of their box where they can, and otherwise as near as there is room. None: no room.
    """
    places: dict[int, Rect] = {}
    # Small boxes choose first, because a large one is recognised from any of its corners.
    for index in sorted(range(len(boxes)), key=lambda index: area(boxes[index])):
        if place := _best_place(boxes[index], sizes[index], stage, list(places.values()), gap):
            places[index] = place
    return [places.get(index) for index in range(len(boxes))]


def area(rect: Rect) -> int:
    return (rect.right - rect.left) * (rect.bottom - rect.top)


def _best_place(box: Rect, size: tuple[int, int], stage: tuple[int, int], taken: list[Rect], gap: int) -> Rect | None:
    width, height = size
    if width > stage[0] or height > stage[1]:
        return None
    corner_xs = [box.left, box.right - width]
    corner_ys = [box.top - height, box.top, box.bottom, box.bottom - height]
    # The best free place always touches a corner, another tag or the stage's edge, so only those are tried.
    xs = corner_xs + [x for tag in taken for x in (tag.right + gap, tag.left - gap - width)]
    ys = corner_ys + [y for tag in taken for y in (tag.bottom + gap, tag.top - gap - height)]
    x, y = np.meshgrid(np.clip(xs, 0, stage[0] - width), np.clip(ys, 0, stage[1] - height))

    # Earlier corners are preferred, and a tag stays outside a box that it would mostly hide.
    inside = 3 * height if 4 * width * height > area(box) else 0
    x_cost = np.min([abs(x - at) + cost for at, cost in zip(corner_xs, (0, 8), strict=True)], axis=0)
    y_costs = (0, 2 + inside, 12, 14 + inside)
    y_cost = np.min([3 * abs(y - at) + cost for at, cost in zip(corner_ys, y_costs, strict=True)], axis=0)
    cost = (x_cost + y_cost).astype(float)
    for tag in taken:
        crosses_x = (x < tag.right + gap) & (x + width + gap > tag.left)
        crosses_y = (y < tag.bottom + gap) & (y + height + gap > tag.top)
        cost[crosses_x & crosses_y] = np.inf
    if np.isinf(cost.min()):
        return None
    left, top = int(x.flat[cost.argmin()]), int(y.flat[cost.argmin()])
    return Rect(left, top, left + width, top + height)
