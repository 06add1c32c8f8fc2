"""What a reader finds in one annotation file, before its photos are looked for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seesay.data.dataset import LabelledBox

MAX_ANNOTATION_BYTES = 2**30


class Entry(NamedTuple):
    """One caption. `photo` and `split` are as the file spells them, and `place` is such as "line 7"."""

    photo: str
    caption: str
    split: str | None = None
    place: str = ""


@dataclass
class Annotations:
    source: Path
    folder: Path
    """Where to start looking for photos and split lists."""
    name: str = ""
    """The data set's, if the format tells it."""
    entries: list[Entry] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The place and cause of each bad line."""
    boxes: dict[str, tuple[LabelledBox, ...]] = field(default_factory=dict)
    may_lack_photos: bool = False
