"""Tells from a path which format a data set is in, and reads it."""

from pathlib import Path

from seesay.data.coco import find_caption_files, read_coco
from seesay.data.dataset import Dataset
from seesay.data.flickr8k import find_caption_file, read_flickr8k
from seesay.errors import SeesayError


def read_dataset(path: Path) -> Dataset:
    """The data set at `path`, an annotation file or a data set's folder. Photo paths come back absolute."""
    try:
        return _read_folder(path.resolve()) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise SeesayError(f"{error.filename or path}: cannot be read: {error.strerror}") from error


def _read_file(path: Path) -> Dataset:
    # If the file is a link, its photos lie beside the link and not beside the target.
    file = path.parent.resolve() / path.name
    return read_coco([file]) if file.suffix.lower() == ".json" else read_flickr8k(file)


def _read_folder(folder: Path) -> Dataset:
    if caption_file := find_caption_file(folder):
        return read_flickr8k(caption_file)
    if caption_files := find_caption_files(folder):
        return read_coco(caption_files)
    raise SeesayError(
        f"{folder}: holds neither Flickr8k.token.txt nor annotations/captions_*.json; give the annotation file itself"
    )
