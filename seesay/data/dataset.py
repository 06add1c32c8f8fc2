"""A data set in memory, whatever format it came from, and the steps that all its readers share."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from seesay.errors import UsageError

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2 as fractions of the photo's width and height."""

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class Phrase:
    """Characters `start` to `end` (exclusive) of a sentence, and the union of the boxes that they name."""

    start: int
    end: int
    box: Box


@dataclass(frozen=True)
class GroundedSentence:
    """A sentence with those of its phrases that have a box."""

    text: str
    phrases: tuple[Phrase, ...]


@dataclass(frozen=True)
class LabelledBox:
    box: Box
    label: str


@dataclass(frozen=True)
class Example:
    path: Path
    captions: tuple[str, ...]
    boxes: tuple[LabelledBox, ...] = ()
    grounded: tuple[GroundedSentence, ...] = ()


@dataclass(frozen=True)
class Dataset:
    name: str
    train: list[Example]
    dev: list[Example]
    test: list[Example]

    def split(self, name: str) -> list[Example]:
        if name not in SPLITS:
            raise UsageError(f"unknown split {name!r}; choose from {', '.join(SPLITS)}")
        examples: list[Example] = getattr(self, name)
        return examples


def objects_present(examples: Sequence[Example]) -> dict[str, list[bool]]:
    """Which photos hold each labelled object, for those in 3 or more. "person" is too common to search for."""
    labels = [{labelled.label for labelled in example.boxes} - {"", "person"} for example in examples]
    present = {name: [name in held for held in labels] for name in sorted(set().union(*labels))}
    return {name: photos for name, photos in present.items() if sum(photos) >= 3}


def split_by_photo(name: str, examples: Sequence[Example]) -> Dataset:
    """A seeded 80/10/10 split that depends on the photos' names and not on their order."""
    paths = sorted({example.path for example in examples}, key=Path.as_posix)
    random.Random(0).shuffle(paths)
    held_out = max(1, round(len(paths) / 10)) if len(paths) >= len(SPLITS) else 0
    dev, test = set(paths[:held_out]), set(paths[held_out : 2 * held_out])
    return Dataset(
        name,
        train=[example for example in examples if example.path not in dev and example.path not in test],
        dev=[example for example in examples if example.path in dev],
        test=[example for example in examples if example.path in test],
    )


def fractional_box(pixels_xyxy: Sequence[float], width: float, height: float) -> Box | None:
    """The box clipped to the photo, or None if that leaves no area."""
    if not all(map(math.isfinite, (*pixels_xyxy, width, height))) or min(width, height) <= 0:
        raise ValueError(f"the box {list(pixels_xyxy)} in a photo of {width} x {height} pixels")
    sizes = (width, height, width, height)
    x1, y1, x2, y2 = (min(max(edge / size, 0.0), 1.0) for edge, size in zip(pixels_xyxy, sizes, strict=True))
    return (x1, y1, x2, y2) if x2 > x1 and y2 > y1 else None


def first_few(names: Iterable[str], most: int = 3, separator: str = ", ") -> str:
    listed = list(names)
    return separator.join(listed[:most] + ["..."] * (len(listed) > most))


def counted(items: Sequence[str], noun: str, separator: str = ", ") -> str:
    """
    >>> counted(["a.jpg", "b.jpg"], "photo")
    '2 photos: a.jpg, b.jpg'
    """
    return f"{len(items)} {noun}{'s' * (len(items) > 1)}: {first_few(items, 10, separator)}"
