"""Tells from a path which format a data set is in, and reads it."""

import re
from collections.abc import Sequence
from pathlib import Path

from seesay.data.annotations import Annotations
from seesay.data.assembly import assemble
from seesay.data.dataset import Dataset, first_few
from seesay.data.entities import is_unpacked, read_sentences
from seesay.data.records import read_json
from seesay.data.sidecars import find_sidecars, read_sidecars
from seesay.data.splits import is_split_list, split_named, split_tag
from seesay.data.tables import read_table
from seesay.errors import SeesayError

_JSON = r"\.(?:json|jsonl|ndjson)(?:\.xz)?"
_ANY = rf"(?:{_JSON}|\.[ct]sv(?:\.xz)?)"
_TELLING_NAMES = (
    r"Flickr8k\.token\.txt|results_20130124\.token",
    r"captions\.txt",
    rf".*caption.*{_ANY}",
    rf"results\.csv|dataset_.*\.json|metadata{_ANY}",
)
_OTHER_NAMES = (rf".*{_ANY}", r"(?:train|val|dev|test)[a-z]*\.txt|.*caption.*\.txt")


def read_dataset(path: Path) -> Dataset:
    """The data set at `path`, an annotation file or a data set's folder. Photo paths come back absolute.

    One error names its bad lines and missing photos. No photo is opened: `check_photos` does that.
    """
    try:
        # If the file is a link, its photos lie beside the link and not beside the target.
        return _read_folder(path.resolve()) if path.is_dir() else _read_files([path.parent.resolve() / path.name])
    except OSError as error:
        raise SeesayError(f"{error.filename or path}: cannot be read: {error.strerror}") from error


def _read_folder(folder: Path) -> Dataset:
    if files := _files_named(_TELLING_NAMES, folder):
        return _read_files(files)
    if is_unpacked(folder):
        return assemble([(read_sentences(folder), None)])
    sidecars = find_sidecars(folder)
    captioned = sum(map(bool, sidecars.values()))
    if 2 * captioned <= len(sidecars) and (files := _files_named(_OTHER_NAMES, folder)):
        return _read_files(files)
    if captioned:
        return assemble([(read_sidecars(folder, sidecars), None)])
    raise SeesayError(f"{folder}: holds neither a file of captions nor photos with .txt files; give the file itself")


def _files_named(patterns: Sequence[str], folder: Path) -> list[Path]:
    """Those that fit the earliest pattern, on the nearest level that has any."""
    for level in (("*", "annotations/*"), ("[!.]*/*",)):
        files = [file for place in level for file in folder.glob(place)]
        for pattern in (re.compile(rf"(?!\.)(?:{pattern})", re.IGNORECASE) for pattern in patterns):
            if found := [file for file in files if pattern.fullmatch(file.name) and not is_split_list(file)]:
                return sorted(found)
    return []


def _read_files(files: Sequence[Path]) -> Dataset:
    """Several files must each name a split of their own, or lie in folders that do."""
    tags = {file: split_tag(file.name) for file in files}
    if len({file.parent for file in files}) > 1:
        tags = {file: tag or split_tag(file.parent.name) for file, tag in tags.items()}
    chosen = {file: tag for file, tag in tags.items() if tag} or tags
    if len({split_named(tag or "") for tag in chosen.values()}) < len(chosen):
        raise SeesayError(f"several caption files fit ({first_few(map(str, chosen))}); give the one to read")
    return assemble([(_read_file(file), tag) for file, tag in chosen.items()])


def _read_file(file: Path) -> Annotations:
    return read_json(file) if re.search(f"{_JSON}$", file.name, re.IGNORECASE) else read_table(file)
