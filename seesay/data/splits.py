"""Which split a photo is in: by a word in a cell or a file's name, or by lists of photos."""

import re
from pathlib import Path

from seesay.data.dataset import SPLITS
from seesay.data.folders import PHOTO_EXTENSIONS
from seesay.data.lines import read_lines
from seesay.errors import SeesayError

_SPELLINGS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("dev", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_TAG = re.compile(rf"(?<![a-z])({'|'.join(_SPELLINGS)})\d*(?![a-z])", re.IGNORECASE)
_LIST_NAME = re.compile(rf"(?:Flickr_8k\.)?({'|'.join(_SPELLINGS)})(?:Images)?\.txt", re.IGNORECASE)


def split_named(word: str) -> str | None:
    """
    >>> split_named("Val2017"), split_named("restval"), split_named("festival")
    ('dev', 'train', None)
    """
    tag = _TAG.fullmatch(word.strip())
    return _SPELLINGS.get(tag[1].lower()) if tag else None


def split_tag(name: str) -> str | None:
    """The word in a file's name that names a split, such as `val2017`."""
    return tag[0] if (tag := _TAG.search(name)) else None


def is_split_list(file: Path) -> bool:
    """A `train.txt` may hold captions instead: of many photos, or of a photo of a train."""
    if not (_LIST_NAME.fullmatch(file.name) and file.is_file()):
        return False
    if any(other.name.lower().endswith(PHOTO_EXTENSIONS) for other in file.parent.glob(f"{file.stem}.*")):
        return False
    return not any(re.search(r"[\t,;|#]", line.rstrip("\t,;")) for _, line in read_lines(file))


def read_split_lists(folder: Path) -> dict[str, tuple[Path, list[tuple[int, str]]]]:
    """For each split that has a list in `folder`, the file and its numbered names."""
    lists = {}
    for file in filter(is_split_list, sorted(folder.iterdir())):
        if not (names := [(number, line.strip('"\t,;')) for number, line in read_lines(file)]):
            raise SeesayError(f"{file}: names no photos; remove the file to leave that split empty")
        lists[_SPELLINGS[_LIST_NAME.sub(r"\1", file.name).lower()]] = file, [each for each in names if each[1]]
    return {split: lists[split] for split in SPLITS if split in lists}


def list_key(photo: str) -> str:
    """Lists name a photo with or without its folder and extension."""
    name = photo.replace("\\", "/").rpartition("/")[2].lower()
    return name.rpartition(".")[0] if name.endswith(PHOTO_EXTENSIONS) else name
