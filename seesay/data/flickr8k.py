"""Flickr8k (Hodosh et al. 2013): a token file of captions, three split lists and a folder of photos."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seesay.data.dataset import (
    SPLITS,
    Dataset,
    Example,
    find_photo_folder,
    first_few,
    require_photos,
    split_by_photo,
)
from seesay.data.entities import add_entities, has_entities
from seesay.data.lines import parse_pairs, read_lines, read_text
from seesay.data.words import has_chinese
from seesay.errors import SeesayError

logger = logging.getLogger(__name__)

_CAPTION_FILES = ("Flickr8k.token.txt", "Flickr8k_text/Flickr8k.token.txt", "captions.txt")
_PHOTO_FOLDERS = ("Images", "images", "Flicker8k_Dataset", "Flickr8k_Dataset/Flicker8k_Dataset")
# `photo.jpg#0`, or `photo.jpg#zhc#0` in Flickr8k-CN, which has a space where the tab would be.
_NUMBERED_NAME = re.compile(r"^([^\t\n#]+\.\w+)#(?:\w+#)?\d+(?: *(\"?[\t,;])| )", re.MULTILINE)


def find_caption_file(folder: Path) -> Path | None:
    return next((folder / name for name in _CAPTION_FILES if (folder / name).is_file()), None)


def read_flickr8k(caption_file: Path) -> Dataset:
    captions = _read_captions(caption_file)
    roots = [caption_file.parent, caption_file.parent.parent]
    candidates = [root / name for root in roots for name in (*_PHOTO_FOLDERS, ".")]
    photos = find_photo_folder(candidates, list(captions), caption_file)
    splits = _read_split_lists(caption_file, captions, photos)
    names = [name for split in splits for name in split] if splits else _present(list(captions), photos)

    examples = [Example(photos / name, tuple(captions[name])) for name in names]
    if folder := next(filter(has_entities, [caption_file.parent, photos.parent]), None):
        examples = add_entities(examples, folder)
    title = "flickr8k"
    if all(has_chinese("".join(example.captions)) for example in examples):
        title, examples = "flickr8k-cn", [replace(example, grounded=()) for example in examples]
    if not splits:
        return split_by_photo(title, examples)
    by_name = dict(zip(names, examples, strict=True))
    return Dataset(title, *([by_name[name] for name in split] for split in splits))


def _read_captions(caption_file: Path) -> dict[str, list[str]]:
    text = _NUMBERED_NAME.sub(lambda match: match[1] + (match[2] or "\t"), read_text(caption_file))
    captions = defaultdict(list)
    for pair in parse_pairs(text):
        if pair.error:
            raise SeesayError(f"{caption_file}, line {pair.line}: {pair.error} (a line is photo.jpg#0<TAB>caption)")
        captions[pair.path].append(pair.sentence)
    if not captions:
        raise SeesayError(f"{caption_file}: holds no captions")
    return captions


def _read_split_lists(caption_file: Path, captions: dict[str, list[str]], photos: Path) -> list[list[str]]:
    """The photo names of train, dev and test, or nothing if there is no list at all."""
    files = [caption_file.with_name(f"Flickr_8k.{split}Images.txt") for split in SPLITS]
    if not any(file.exists() for file in files):
        return []
    listed = [list(dict.fromkeys(name for _, name in read_lines(file))) if file.exists() else [] for file in files]
    for file, names in zip(files, listed, strict=True):
        if not names and file.exists():
            raise SeesayError(f"{file}: names no photos; remove the file to leave that split empty")
    if any(captions.keys() == set(names) for names in listed):  # Such as Flickr8k-CN's translated test captions.
        listed = [names if captions.keys() == set(names) else [] for names in listed]
    splits = []
    for file, names in zip(files, listed, strict=True):
        require_photos(photos, names, file)
        if uncaptioned := [name for name in names if name not in captions]:
            raise SeesayError(
                f"{file}: {len(uncaptioned)} of its {len(names)} photos have no caption in "
                f"{caption_file.name}: {first_few(uncaptioned)}"
            )
        splits.append(names)
    counts = Counter(name for names in splits for name in names)
    if shared := [name for name, count in counts.items() if count > 1]:
        raise SeesayError(f"{caption_file.parent}: photos are in two split lists: {first_few(shared)}")
    return splits


def _present(names: Sequence[str], photos: Path) -> list[str]:
    """The published token file names a photo that was never released, so absent ones are no error."""
    absent = dict.fromkeys(name for name in names if not (photos / name).is_file())
    if absent:
        logger.warning("Left out %d photos that are not in %s: %s", len(absent), photos, first_few(absent))
    return [name for name in names if name not in absent]
