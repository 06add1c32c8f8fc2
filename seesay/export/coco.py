"""Captions in COCO's results format, which pycocotools' `loadRes` reads: writing them, and reading them back."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from seesay.data.coco import MAX_JSON_BYTES
from seesay.data.lines import read_text
from seesay.errors import SeesayError
from seesay.results import Caption, Failure

ImageId = int | str
KnownIds = Mapping[tuple[str, ...], ImageId]

SIGNATURE = re.compile(rb'\[\n\{"image_id": [^\n]*, "caption": "[^\n]*", "photo": "')

_NUMBERED = re.compile(r"(?:COCO_[a-z]+[0-9]{4}_)?([0-9]{1,15})")
_NOT_SPACE = re.compile(r"\S")


class Entry(NamedTuple):
    image_id: ImageId
    caption: str
    photo: str
    """The path that seesay writes beside the id. Empty in others' files."""


def read_image_ids(annotations: Path) -> KnownIds:
    """Each image's id, by the parts of its `file_name`. A test split's file, with no annotations, will do."""
    try:
        images = json.loads(read_text(annotations, MAX_JSON_BYTES), parse_float=_number)["images"]
        ids = {PurePosixPath(image["file_name"].replace("\\", "/")).parts: image["id"] for image in images}
    except json.JSONDecodeError as error:
        raise SeesayError(f"{annotations}: not COCO's JSON; line {error.lineno}: {error.msg.lower()}") from error
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        ids = {}
    if not ids or not all(isinstance(image_id, ImageId) for image_id in ids.values()):
        raise SeesayError(f'{annotations}: not COCO\'s JSON, whose "images" each have an "id" and a "file_name"')
    return ids


def read_results(file: Path) -> list[Entry]:
    """A JSON list, or JSON Lines."""
    text = read_text(file, MAX_JSON_BYTES)
    decoder, items, at = json.JSONDecoder(parse_float=_number), [], 0
    try:
        while start := _NOT_SPACE.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            items += value if isinstance(value, list) else [value]
    except json.JSONDecodeError as error:
        raise SeesayError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise SeesayError(f"{file}: not valid JSON: {error}") from error
    if not items:
        raise SeesayError(f"{file}: holds no captions")
    return [_entry(item, f"{file}, entry {number}") for number, item in enumerate(items, 1)]


def with_ids(captions: Sequence[Caption], known: KnownIds | None) -> tuple[dict[ImageId, Caption], list[Failure]]:
    """Each photo once, under an id of its own, and the photos that `known` has no such id for."""
    photos = {Path(os.path.abspath(each.path)): each for each in captions}  # noqa: PTH100 (a link keeps its own name)
    ids = _own_ids(list(photos)) if known is None else [known_id(path, known) for path in photos]
    entries: dict[ImageId, Caption] = {}
    failures = []
    for image_id, each in zip(ids, photos.values(), strict=True):
        if image_id is None:
            failures.append(Failure(each.path, f"{each.path}: not among the annotations' images"))
        elif image_id in entries:
            failures.append(Failure(each.path, f"{each.path}: {entries[image_id].path} already has the id {image_id}"))
        else:
            entries[image_id] = each
    return entries, failures


def coco_bytes(entries: Mapping[ImageId, Caption]) -> bytes:
    """ASCII, because pycocotools reads with the locale's encoding."""
    lines = (
        json.dumps({"image_id": key, "caption": each.caption, "photo": each.path}) for key, each in entries.items()
    )
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def number_in_name(path: Path) -> int | None:
    return int(match[1]) if (match := _NUMBERED.fullmatch(path.stem)) else None


def known_id(path: Path, known: KnownIds) -> ImageId | None:
    """The longest `file_name` that the path ends with decides."""
    endings = (path.parts[start:] for start in range(len(path.parts)))
    return next((known[ending] for ending in endings if ending in known), None)


def _entry(item: object, place: str) -> Entry:
    match item:
        case {"image_id": int() | str() as image_id, "caption": str(caption) | [str(caption)], **rest}:
            return Entry(image_id, caption, str(rest.get("photo", "")))
        case {"image_id": int() | str(), "caption": _}:
            raise SeesayError(f'{place}: its "caption" is not one sentence')
        case {"images": _, "annotations": _}:
            raise SeesayError(f"{place}: holds annotations, which go in --data; results are a list of captions")
    raise SeesayError(f'{place}: not in COCO\'s results format, [{{"image_id": 139, "caption": "a dog"}}, ...]')


def _number(text: str) -> float:
    """pandas writes the id 139 as 139.0."""
    return int(number) if (number := float(text)).is_integer() else number


def _own_ids(paths: Sequence[Path]) -> Sequence[ImageId | None]:
    """All numbers or all names, because pycocotools' users sort them."""
    numbers = [number for path in paths if (number := number_in_name(path)) is not None]
    if len(set(numbers)) == len(paths):
        return numbers
    shared = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071 (of whole parts)
    return ["/".join(path.parts[shared:]) for path in paths]
