"""Flickr30k Entities (Plummer et al. 2015): which phrase of a caption names which boxes."""

import lzma
import math
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from seesay.data.annotations import Annotations, Entry
from seesay.data.dataset import Box, Example, GroundedSentence, LabelledBox, Phrase, fractional_box
from seesay.data.lines import decode_text, numbered_lines, read_lines
from seesay.data.words import has_chinese
from seesay.errors import SeesayError

_ARCHIVE = "entities.tar.xz"
_FOLDERS = {".xml": "Annotations", ".txt": "Sentences"}
_MARKED_PHRASE = re.compile(r"\[/EN#(\d+)\S*\s+([^\[\]]*?)\s*\]")


def has_entities(folder: Path) -> bool:
    return is_unpacked(folder) or (folder / _ARCHIVE).is_file()


def read_sentences(folder: Path) -> Annotations:
    """The annotations as a data set of their own: their sentences, unmarked, are the captions."""
    sentences = folder / _FOLDERS[".txt"]
    entries = [
        Entry(file.stem, _MARKED_PHRASE.sub(r"\2", marked))
        for file in sorted(sentences.glob("[!.]*.txt"))
        for _, marked in read_lines(file)
    ]
    return Annotations(sentences, folder, "flickr30k", entries, may_lack_photos=True)


def add_entities(examples: Sequence[Example], folder: Path) -> list[Example]:
    """`examples`, with boxes and grounded sentences for those that the annotations in `folder` cover."""
    wanted = {_photo_id(example) + suffix for example in examples for suffix in _FOLDERS}
    read_files = _unpacked_files if is_unpacked(folder) else _archived_files
    try:
        files = {name: (content, source) for name, content, source in read_files(folder, wanted)}
    except OSError as error:
        raise SeesayError(f"{error.filename or folder}: cannot be read: {error.strerror}") from error
    except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
        raise SeesayError(f"{folder / _ARCHIVE}: not a complete .tar.xz file") from error
    return [_annotated(example, files) for example in examples]


def _photo_id(example: Example) -> str:
    return example.path.stem.partition("_")[0]


def is_unpacked(folder: Path) -> bool:
    return all((folder / name).is_dir() for name in _FOLDERS.values())


def _unpacked_files(folder: Path, wanted: set[str]) -> Iterator[tuple[str, bytes, str]]:
    for name in _FOLDERS.values():
        for path in (folder / name).iterdir():
            if path.name in wanted:
                yield path.name, path.read_bytes(), str(path)


def _archived_files(folder: Path, wanted: set[str]) -> Iterator[tuple[str, bytes, str]]:
    # tarfile's own "r|xz" can take a cut-off download for the end of the archive.
    with lzma.open(folder / _ARCHIVE) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in wanted and member.isfile() and (file := archive.extractfile(member)):
                yield name, file.read(), f"{member.name} in {folder / _ARCHIVE}"


def _annotated(example: Example, files: dict[str, tuple[bytes, str]]) -> Example:
    photo_id = _photo_id(example)
    if f"{photo_id}.xml" not in files:
        return example
    boxes_by_entity = _boxes_by_entity(*files[f"{photo_id}.xml"])
    unions = {entity: _union(boxes) for entity, boxes in boxes_by_entity.items()}
    singles = [box for boxes in boxes_by_entity.values() for box in boxes]
    sentences, source = files.get(f"{photo_id}.txt", (b"", ""))
    if has_chinese("".join(example.captions)):  # The phrases are English.
        sentences = b""
    return replace(
        example,
        boxes=tuple(LabelledBox(box, "") for box in dict.fromkeys([*singles, *unions.values()])),
        grounded=tuple(
            _grounded(marked, unions, f"{source}, line {number}")
            for number, marked in numbered_lines(decode_text(sentences, source))
        ),
    )


def _boxes_by_entity(xml: bytes, source: str) -> dict[str, list[Box]]:
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SeesayError(f"{source}: not valid XML: {error}") from error
    width, height = _numbers(root.find("size"), ("width", "height"), source)
    if not (width > 0 and height > 0):
        raise SeesayError(f"{source}: the photo's <width> and <height> must be positive")
    boxes = defaultdict(list)
    for entry in root.findall("object"):
        for corners in entry.findall("bndbox"):
            x1, y1, x2, y2 = _numbers(corners, ("xmin", "ymin", "xmax", "ymax"), source)
            # Pixels count from 1 and both ends are inside the box, as in PASCAL VOC.
            if box := fractional_box((x1 - 1, y1 - 1, x2, y2), width, height):
                for name in entry.findall("name"):
                    boxes[(name.text or "").strip()].append(box)
    return boxes


def _numbers(parent: ElementTree.Element | None, tags: Sequence[str], source: str) -> list[float]:
    with suppress(ValueError):
        numbers = [float("" if parent is None else parent.findtext(tag, "")) for tag in tags]
        if all(map(math.isfinite, numbers)):
            return numbers
    raise SeesayError(f"{source}: expected a number in each of <{'>, <'.join(tags)}>")


def _union(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _grounded(marked: str, unions: dict[str, Box], source: str) -> GroundedSentence:
    text, phrases, position = "", [], 0
    for match in _MARKED_PHRASE.finditer(marked):
        entity, words = match.groups()
        text += marked[position : match.start()]
        if words and entity in unions:
            phrases.append(Phrase(len(text), len(text) + len(words), unions[entity]))
        text += words
        position = match.end()
    text += marked[position:]
    if "[/EN#" in text:
        raise SeesayError(f"{source}: a phrase is not of the form [/EN#id/type words]")
    return GroundedSentence(text, tuple(phrases))
