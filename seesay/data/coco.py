"""COCO's JSON format (Lin et al. 2014): captions, and object boxes from the instances file beside them."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from pycocotools.coco import COCO

from seesay.data.annotations import MAX_ANNOTATION_BYTES, Annotations, Entry
from seesay.data.dataset import LabelledBox, first_few, fractional_box
from seesay.data.lines import parse_json, read_text
from seesay.errors import SeesayError

logger = logging.getLogger(__name__)

MAX_JSON_BYTES = MAX_ANNOTATION_BYTES


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def read_coco(file: Path, content: dict) -> Annotations:
    entries = _read_captions(file, content)
    instances_file = file.with_name(file.name.replace("captions", "instances"))
    boxes = _read_boxes(instances_file) if instances_file != file and instances_file.exists() else {}
    return Annotations(file, file.parent, "coco", entries, boxes=boxes)


def _read_captions(file: Path, content: dict) -> list[Entry]:
    entries, uncaptioned = [], []
    with _indexed(file, content) as coco:
        for image_id, image in coco.imgs.items():
            name = str(image["file_name"])
            texts = [" ".join(entry["caption"].split()) for entry in coco.imgToAnns[image_id]]
            entries += [Entry(name, text) for text in texts if text]
            if not any(texts):
                uncaptioned.append(name)
    if entries and uncaptioned:
        logger.warning(
            "Left out %d photos that have no caption in %s: %s",
            len(uncaptioned),
            file,
            first_few(uncaptioned),
        )
    return entries


def _read_boxes(file: Path) -> dict[str, tuple[LabelledBox, ...]]:
    content = parse_json(read_text(file, MAX_ANNOTATION_BYTES), file, object_hook=_without_outline)
    if not is_coco(content):
        raise SeesayError(f'{file}: not in COCO\'s format, an object with "images" and "annotations"')
    with _indexed(file, content) as coco:
        return {image["file_name"]: tuple(_boxes_of(image, coco, file)) for image in coco.imgs.values()}


def _without_outline(entry: dict) -> dict:
    """Outlines would take most of the memory."""
    entry.pop("segmentation", None)
    return entry


def _boxes_of(image: dict, coco: COCO, file: Path) -> Iterator[LabelledBox]:
    for entry in coco.imgToAnns[image["id"]]:
        if int(entry.get("iscrowd", 0)):
            continue
        if entry["category_id"] not in coco.cats:
            raise SeesayError(f"{file}: category_id {entry['category_id']!r} is not among its categories")
        x, y, width, height = map(float, entry["bbox"])
        if box := fractional_box((x, y, x + width, y + height), float(image["width"]), float(image["height"])):
            yield LabelledBox(box, coco.cats[entry["category_id"]]["name"].strip())


@contextmanager
def _indexed(file: Path, content: dict) -> Iterator[COCO]:
    """The indexed file. A malformed entry, met here or in the caller's block, becomes one clear line."""
    coco = COCO()
    coco.dataset = content
    try:
        with redirect_stdout(io.StringIO()):
            coco.createIndex()
        if len(coco.imgs) < len(coco.dataset["images"]):
            _require_one_photo_per_id(coco, file)
        if unknown := [repr(image_id) for image_id in coco.imgToAnns if image_id not in coco.imgs]:
            raise SeesayError(f"{file}: annotations name an image_id that no image has: {first_few(unknown)}")
        yield coco
    except KeyError as error:
        raise SeesayError(f'{file}: an entry has no "{error.args[0]}"') from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise SeesayError(f"{file}: an entry holds a value that COCO's format does not allow: {error}") from error


def _require_one_photo_per_id(coco: COCO, file: Path) -> None:
    for image in coco.dataset["images"]:
        if image["file_name"] != coco.imgs[image["id"]]["file_name"]:
            raise SeesayError(f"{file}: two photos share the id {image['id']!r}")
