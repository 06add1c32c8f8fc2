"""Join annotations to their photos and splits, and name everything that is wrong with them at once."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seesay.data.annotations import Annotations, Entry
from seesay.data.dataset import SPLITS, Dataset, Example, counted, first_few, split_by_photo
from seesay.data.entities import add_entities, has_entities
from seesay.data.locating import PhotoFinder, usual_folders
from seesay.data.splits import list_key, read_split_lists, split_named
from seesay.errors import SeesayError

logger = logging.getLogger(__name__)


def assemble(files: Sequence[tuple[Annotations, str | None]]) -> Dataset:
    """Each file comes with the split tag of its name, which counts for entries that have no split of their own."""
    assembly = _Assembly()
    for annotations, tag in files:
        assembly.add(annotations, tag)
    return assembly.dataset(files[0][0])


class _Assembly:
    def __init__(self) -> None:
        self._finder = PhotoFinder()
        self._problems: list[str] = []
        self._photo_folders: list[Path] = []
        self._splits: dict[str | None, dict[str, Example]] = defaultdict(dict)

    def add(self, annotations: Annotations, tag: str | None) -> None:
        groups: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in annotations.entries:
            groups[tag if entry.split is None else entry.split].append(entry)
        faults = list(annotations.faults)
        for word in [word for word in groups if word is not None and not split_named(word)]:
            faults += [f"{entry.place}: the split {word!r} is not train, val or test" for entry in groups.pop(word)]
        if None in groups and len(groups) > 1:
            faults += [f"{entry.place}: no split, though others have one" for entry in groups.pop(None)]
        if faults := list(dict.fromkeys(faults)):
            self._problems.append(f"{annotations.source}: {counted(faults, 'bad line', '; ')}")
        elif not groups:
            self._problems.append(f"{annotations.source}: holds no captions")

        if None in groups and (listed := self._by_split_lists(annotations, groups[None])):
            annotations, groups = replace(annotations, may_lack_photos=False), listed
        for split, entries in groups.items():
            self._add_photos(annotations, entries, split)

    def dataset(self, first: Annotations) -> Dataset:
        train, dev, test, unsplit = (self._splits[split] for split in (*SPLITS, None))
        if shared := sorted((train.keys() & dev) | (train.keys() & test) | (dev.keys() & test)):
            self._problems.append(f"two splits share {counted(shared, 'photo')}")
        if self._problems:
            raise SeesayError(". ".join(self._problems))
        examples = train | dev | test | unsplit
        if folder := next(filter(has_entities, [first.folder, self._photo_folders[0].parent]), None):
            examples = dict(zip(examples, add_entities(list(examples.values()), folder), strict=True))
        name = first.name or first.folder.name
        if unsplit:
            return split_by_photo(name, list(examples.values()))
        return Dataset(name, *([examples[path] for path in split] for split in (train, dev, test)))

    def _by_split_lists(self, annotations: Annotations, entries: Sequence[Entry]) -> dict[str | None, list[Entry]]:
        """The entries of each list's photos, in its order."""
        by_key = defaultdict(list)
        for entry in entries:
            by_key[list_key(entry.photo)].append(entry)
        groups: dict[str | None, list[Entry]] = {}
        problems = []
        for split, (file, lines) in read_split_lists(annotations.folder).items():
            places = {list_key(name): f"{name} (line {number})" for number, name in lines}
            groups[split] = [entry for key in places for entry in by_key.get(key, ())]
            if places.keys() == by_key.keys():  # Such as Flickr8k-CN's translated test captions.
                return {split: groups[split]}
            if uncaptioned := [place for key, place in places.items() if key not in by_key]:
                problems.append(f"{file}: no caption in {annotations.source.name} for {counted(uncaptioned, 'photo')}")
        self._problems += problems
        return groups

    def _add_photos(self, annotations: Annotations, entries: Sequence[Entry], tag: str | None) -> None:
        by_name = defaultdict(list)
        for entry in entries:
            by_name[entry.photo].append(entry)
        if not (folder := self._finder.folder_of(list(by_name), annotations.folder, tag)):
            if by_name:
                self._problems.append(
                    f"{annotations.source}: found none of its {len(by_name)} {f'{tag} ' if tag else ''}photos "
                    f"({first_few(by_name)}); put them in {usual_folders(annotations.folder, tag)[0]}"
                )
            return
        self._photo_folders.append(folder)
        examples, missing = self._splits[split_named(tag or "")], []
        for name, own in by_name.items():
            if path := self._finder.find(folder, name):
                earlier = examples[path].captions if path in examples else ()
                captions = (*earlier, *(entry.caption for entry in own))
                examples[path] = Example(Path(path), captions, annotations.boxes.get(name, ()))
            else:
                missing.append(f"{name} ({own[0].place})" if own[0].place else name)
        if missing and annotations.may_lack_photos:
            logger.warning("Left out %d photos that are not in %s: %s", len(missing), folder, first_few(missing))
        elif missing:
            self._problems.append(f"{annotations.source}: {folder} lacks {counted(missing, 'photo')}")
