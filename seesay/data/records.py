"""Captions in JSON records: JSON Lines, plain lists, AI Challenger, and Karpathy's split files."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from seesay.data import headings
from seesay.data.annotations import MAX_ANNOTATION_BYTES, Annotations, Entry
from seesay.data.coco import is_coco, read_coco
from seesay.data.folders import PHOTO_EXTENSIONS
from seesay.data.lines import numbered_lines, parse_json, read_text
from seesay.errors import SeesayError


class _Keys(NamedTuple):
    photo: str | None
    captions: tuple[str, ...]
    split: str | None


def read_json(file: Path) -> Annotations:
    """The content tells the format, since JSON Lines are often saved as `.json`."""
    text = read_text(file, MAX_ANNOTATION_BYTES)
    annotations = Annotations(file, file.parent)
    try:
        content = parse_json(text, file)
    except SeesayError as error:
        has_more_values = getattr(error.__cause__, "msg", "") == "Extra data"
        if not has_more_values and {".jsonl", ".ndjson"}.isdisjoint(map(str.lower, file.suffixes)):
            raise
        records = _parsed_lines(text, annotations.faults)
    else:
        if is_coco(content):
            return read_coco(file, content)
        records = ((f"entry {number}", record) for number, record in enumerate(_records_in(content, file), 1))
        if isinstance(content, dict) and isinstance(name := content.get("dataset"), str):
            annotations.name = name
    for place, record in records:
        try:
            annotations.entries += _entries(record, place)
        except ValueError as error:
            annotations.faults.append(f"{place}: {error}")
    return annotations


def _parsed_lines(text: str, faults: list[str]) -> Iterator[tuple[str, Any]]:
    for number, line in numbered_lines(text):
        try:
            yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            faults.append(f"line {number}: not valid JSON: {getattr(error, 'msg', error)}")


def _records_in(content: Any, file: Path) -> Sequence[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        keys = _keys(tuple(content))
        if keys.photo and keys.captions:
            return [content]
        if any(key.lower().endswith(PHOTO_EXTENSIONS) for key in content):
            return [{"photo": photo, "captions": captions} for photo, captions in content.items()]
        if len(lists := [value for value in content.values() if isinstance(value, list)]) == 1:
            return lists[0]
    raise SeesayError(f"{file}: neither COCO's format nor a list of records that each have a photo and captions")


def _entries(record: Any, place: str) -> list[Entry]:
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    keys = _keys(tuple(record))
    if not (keys.photo and keys.captions):
        raise ValueError(f"no key such as {'caption' if keys.photo else 'file_name'!r} among {list(record)}")
    if not isinstance(photo := record[keys.photo], str | int) or not (photo := str(photo).strip()):
        raise ValueError(f"{keys.photo!r} is not a photo's name")
    # Karpathy's `filepath` is only the folder.
    if isinstance(folder := record.get("filepath"), str) and folder and not folder.endswith(photo):
        photo = f"{folder}/{photo}"
    if not (captions := [caption for key in keys.captions for caption in _captions(record[key]) if caption]):
        raise ValueError("the caption is empty")
    split = str(record[keys.split]) if keys.split else None
    return [Entry(photo, caption, split, place) for caption in captions]


def _captions(value: Any) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        text = item[keys[0]] if isinstance(item, dict) and (keys := _keys(tuple(item)).captions) else item
        if not isinstance(text, str | None):
            raise ValueError("a caption is not text")
        yield " ".join((text or "").split())


@lru_cache
def _keys(keys: tuple[str, ...]) -> _Keys:
    places = (headings.find_heading(keys, names) for names in (headings.PHOTO, headings.SPLIT))
    photo, split = (None if at is None else keys[at] for at in places)
    return _Keys(photo, tuple(keys[at] for at in headings.find_captions(keys)), split)
