"""Finding the photos of a data set that a COCO results file has captions for."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from seesay.data.dataset import SPLITS, Example, first_few
from seesay.data.formats import read_dataset
from seesay.data.records import read_json
from seesay.data.splits import split_named, split_tag
from seesay.errors import SeesayError
from seesay.export import coco

log = logging.getLogger(__name__)

_Splits = Mapping[str, Sequence[Example]]


class Matched(NamedTuple):
    data: str
    split: str
    captions: list[str]
    examples: list[Example]
    """The photo of each caption."""
    train: Sequence[Example]


class _Photo(NamedTuple):
    split: str
    example: Example


_Fits = list[tuple[coco.Entry, list[_Photo]]]
"""Each entry, and the photos that its id could mean."""


def match_results(file: Path, data: Path, split: str | None) -> Matched:
    entries = coco.read_results(file)
    name, splits = _references(data, split)
    fits = _fits(entries, splits, _annotation_ids(data))
    fits = _within(split, fits, file, data) if split else _in_likeliest_split(fits, splits, file, data)
    _require_one_to_one(fits, file)
    photos = [photo for _, (photo,) in fits]
    counts = Counter(photo.split for photo in photos)
    scored = [each for each in splits if counts[each]]
    if len(scored) > 1:
        listed = ", ".join(f"{counts[each]} of {each}" for each in scored)
        log.warning("%s mixes splits, which are scored together: %s. Choose one with --split.", file, listed)
    captioned = {photo.example.path for photo in photos}
    if absent := [e.path.name for each in scored for e in splits[each] if e.path not in captioned]:
        total = len(absent) + len(photos)
        log.warning(
            "Left out %d of %d photos that have no caption in %s: %s", len(absent), total, file, first_few(absent)
        )
    captions, examples = [entry.caption for entry, _ in fits], [photo.example for photo in photos]
    return Matched(name, "+".join(scored), captions, examples, splits.get("train", []))


def _references(data: Path, split: str | None) -> tuple[str, _Splits]:
    try:
        dataset = read_dataset(data)
    except SeesayError:
        with suppress(SeesayError):
            name, splits = _without_photos(data)
            if splits and (not split or split in splits):
                return name, splits
        raise
    return dataset.name, {name: dataset.split(name) for name in SPLITS}


def _without_photos(file: Path) -> tuple[str, _Splits]:
    """Scoring needs no photos, so a sound JSON file that has come without them will do."""
    annotations = read_json(file)
    captions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in [] if annotations.faults else annotations.entries:
        captions[split_named(entry.split or split_tag(file.name) or "") or "all"][entry.photo].append(entry.caption)
    return annotations.name or file.stem, {
        split: [Example(file.parent / name, tuple(texts)) for name, texts in photos.items()]
        for split, photos in captions.items()
    }


def _annotation_ids(data: Path) -> list[coco.KnownIds]:
    files = [*data.glob("*.json"), *data.glob("*/*.json")] if data.is_dir() else [data]
    found = []
    for file in [file for file in files if "caption" in file.name.lower()] or files:
        with suppress(SeesayError):  # Only COCO's format has ids.
            found.append(coco.read_image_ids(file))
    return found


def _fits(entries: Sequence[coco.Entry], splits: _Splits, annotated: Sequence[coco.KnownIds]) -> _Fits:
    """A number is an annotation's id or the number in a file's name: whichever suits the whole file better."""

    def read_with(ids: Callable[[Path], Iterable[coco.ImageId | None]]) -> _Fits:
        by_id, by_name = defaultdict(list), defaultdict(list)
        for photo in (_Photo(name, example) for name, examples in splits.items() for example in examples):
            path = photo.example.path
            for image_id in {str(each) for each in ids(path) if each is not None}:
                by_id[image_id].append(photo)
            for name in {path.name, path.stem}:
                by_name[name].append(photo)
        return [(entry, by_id.get(str(entry.image_id)) or _named(str(entry.image_id), by_name)) for entry in entries]

    def suitability(fits: _Fits) -> tuple[int, int]:
        borne_out = sum(any(_path(entry.photo).name == p.example.path.name for p in own) for entry, own in fits)
        return sum(bool(own) for _, own in fits), borne_out

    readings = [read_with(lambda path: [coco.number_in_name(path)])]
    if annotated:
        readings.insert(0, read_with(lambda path: [coco.known_id(path, known) for known in annotated]))
    return max(readings, key=suitability)


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _named(name: str, by_name: Mapping[str, list[_Photo]]) -> list[_Photo]:
    """Folders in the name choose among photos that share the rest."""
    photos, folders = by_name.get(_path(name).name, []), _path(name).parent.parts
    for depth in range(1, len(folders) + 1):
        photos = [photo for photo in photos if photo.example.path.parent.parts[-depth:] == folders[-depth:]] or photos
    return photos


def _only(split: str, fits: _Fits) -> _Fits:
    return [(entry, [photo for photo in own if photo.split == split]) for entry, own in fits]


def _unknown(fits: _Fits) -> list[str]:
    return [repr(entry.image_id) for entry, own in fits if not own]


def _within(split: str, fits: _Fits, file: Path, data: Path) -> _Fits:
    fits = _only(split, fits)
    if len(outside := _unknown(fits)) == len(fits):
        raise SeesayError(f"{file}: none of its ids ({first_few(outside)}) is in the {split} split of {data}")
    if outside:
        log.warning(
            "Left out %d ids of %s that are not in the %s split: %s", len(outside), file, split, first_few(outside)
        )
    return [(entry, own) for entry, own in fits if own]


def _in_likeliest_split(fits: _Fits, splits: _Splits, file: Path, data: Path) -> _Fits:
    """Splits may use the same ids. Then it is the one that the file covers exactly."""
    if unknown := _unknown(fits):
        advice = "; to score the rest, name their split with --split" * (len(unknown) < len(fits))
        raise SeesayError(
            f"{file}: {len(unknown)} of its {len(fits)} ids are not in {data}: {first_few(unknown)}{advice}"
        )
    holding = [name for name in splits if not _unknown(_only(name, fits))]
    likeliest = [name for name in holding if len(splits[name]) == len(fits)] or holding
    if len(likeliest) > 1:
        raise SeesayError(f"{file}: its ids fit the splits {' and '.join(likeliest)} alike; choose one with --split")
    return _only(likeliest[0], fits) if likeliest else fits


def _require_one_to_one(fits: _Fits, file: Path) -> None:
    for entry, own in fits:
        if len(own) > 1:
            paths = first_few(str(photo.example.path) for photo in own)
            raise SeesayError(f"{file}: the id {entry.image_id!r} fits several photos: {paths}")
    counts = Counter(own[0].example.path for _, own in fits)
    if repeated := dict.fromkeys(repr(entry.image_id) for entry, own in fits if counts[own[0].example.path] > 1):
        raise SeesayError(
            f"{file}: gives a photo more than one caption, under {first_few(repeated)}; keep one for each"
        )
