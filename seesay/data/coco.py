"""COCO's JSON format (Lin et al. 2014): captions, and object boxes from the instances file beside them."""

import io
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from pycocotools.coco import COCO

from seesay.data.dataset import (
    SPLITS,
    Dataset,
    Example,
    LabelledBox,
    find_photo_folder,
    first_few,
    fractional_box,
    require_photos,
    split_by_photo,
)
from seesay.data.lines import read_text
from seesay.errors import SeesayError

logger = logging.getLogger(__name__)

MAX_JSON_BYTES = 2**30

_SPLIT_TAG = re.compile(r"(?<![a-z])(train|dev|val|valid|validation|test)\d*(?![a-z])", re.IGNORECASE)


def find_caption_files(folder: Path) -> list[Path]:
    """The files named `*captions*.json` in a data set's folder, or else its only JSON file."""
    found = [*folder.glob("annotations/*.json"), *folder.glob("*.json")]
    files = sorted(file for file in found if not file.name.startswith("."))
    return [file for file in files if "captions" in file.name] or (files if len(files) == 1 else [])


def read_coco(caption_files: Sequence[Path]) -> Dataset:
    """Each file fills the split that its name gives. A lone file that gives none is split by photo."""
    files_by_split = {split: [file for file in caption_files if _split_of(file) == split] for split in SPLITS}
    if not any(files_by_split.values()):
        return split_by_photo("coco", _read_examples(_only(caption_files)))
    chosen = [_only(files) if files else None for files in files_by_split.values()]
    return Dataset("coco", *(_read_examples(file) if file else [] for file in chosen))


def _split_of(file: Path) -> str | None:
    tag = _SPLIT_TAG.search(file.stem)
    if not tag:
        return None
    return "dev" if tag[1].lower().startswith("val") else tag[1].lower()


def _only(files: Sequence[Path]) -> Path:
    if len(files) > 1:
        names = first_few(file.name for file in files)
        raise SeesayError(f"{files[0].parent}: several caption files fit ({names}); give the one to read")
    return files[0]


def _read_examples(caption_file: Path) -> list[Example]:
    captions = _read_captions(caption_file)
    photos = find_photo_folder(_photo_folders(caption_file), list(captions), caption_file)
    require_photos(photos, list(captions), caption_file)
    instances_file = caption_file.with_name(caption_file.name.replace("captions", "instances"))
    boxes = _read_boxes(instances_file) if instances_file != caption_file and instances_file.exists() else {}
    return [Example(photos / name, tuple(texts), boxes.get(name, ())) for name, texts in captions.items()]


def _photo_folders(caption_file: Path) -> list[Path]:
    here = caption_file.parent
    roots = [here.parent, here] if here.name == "annotations" else [here, here.parent]
    tag = _SPLIT_TAG.search(caption_file.stem)
    names = [*([tag[0], f"images/{tag[0]}"] if tag else []), "images", "Images", "."]
    return [root / name for root in roots for name in names]


def _read_captions(file: Path) -> dict[str, list[str]]:
    captions: dict[str, list[str]] = {}
    uncaptioned = []
    with _open_coco(file) as coco:
        for image_id, image in coco.imgs.items():
            name = str(image["file_name"])
            texts = [" ".join(entry["caption"].split()) for entry in coco.imgToAnns[image_id]]
            if any(texts):
                captions.setdefault(name, []).extend(filter(None, texts))
            else:
                uncaptioned.append(name)
    if not captions:
        raise SeesayError(f"{file}: holds no captions")
    if uncaptioned:
        logger.warning(
            "Left out %d photos that have no caption in %s: %s",
            len(uncaptioned),
            file,
            first_few(uncaptioned),
        )
    return captions


def _read_boxes(file: Path) -> dict[str, tuple[LabelledBox, ...]]:
    with _open_coco(file) as coco:
        return {image["file_name"]: tuple(_boxes_of(image, coco, file)) for image in coco.imgs.values()}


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
def _open_coco(file: Path) -> Iterator[COCO]:
    """The indexed file. A malformed entry, met here or in the caller's block, becomes one clear line."""
    # COCO(path) would decode with the locale's encoding.
    coco = COCO()
    try:
        coco.dataset = json.loads(read_text(file, MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise SeesayError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise SeesayError(f"{file}: not valid JSON: {error}") from error
    if not isinstance(coco.dataset, dict) or not {"images", "annotations"} <= coco.dataset.keys():
        raise SeesayError(f'{file}: not in COCO\'s format, an object with "images" and "annotations"')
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
