"""Reading and checking what a run is given, before anything slow starts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seesay.data.checking import check_photos, unreadable
from seesay.data.dataset import Dataset, Example, first_few, split_by_photo
from seesay.data.folders import find_photos, require_folder
from seesay.data.formats import read_dataset
from seesay.data.lines import read_corpus
from seesay.errors import SeesayError, UsageError
from seesay.training.choices import Settings
from seesay.training.job import Job, spread
from seesay.training.recipes import Recipe

log = logging.getLogger(__name__)

_FEWEST_SENTENCES, _FEWEST_PHOTOS = 1000, 2


def read_job(recipe: Recipe, settings: Settings, data: Sequence[Path], corpus: Sequence[Path], out: Path) -> Job:
    if "text" in recipe.stages and data:
        raise UsageError("text-only reads no photos; leave out --data")
    if "text" not in recipe.stages and not data:
        raise UsageError(f"give {'a folder of photos' if recipe.unpaired_stages else 'a data set'} with --data PATH")
    if recipe.unpaired_stages and not corpus:
        raise UsageError("give a file with a sentence on each line: --corpus FILE")
    sentences = [sentence for path in corpus for sentence in read_corpus(path)]
    if recipe.unpaired_stages and (count := len(set(sentences))) < _FEWEST_SENTENCES:
        raise SeesayError(
            f"the corpus has {count:,} distinct sentences, one a line; "
            f"learning to write without pairs needs at least {_FEWEST_SENTENCES:,}"
        )
    read = _uncaptioned if recipe.unpaired_stages else _captioned
    return Job([read(path, settings) for path in data], sentences, out)


def _captioned(path: Path, settings: Settings) -> Dataset:
    dataset = read_dataset(path)
    if dataset.train and not dataset.dev:
        held_out = split_by_photo(dataset.name, dataset.train)
        dataset = replace(dataset, train=held_out.train + held_out.test, dev=held_out.dev)
    if not (dataset.train and dataset.dev):
        raise SeesayError(f"{path} has {len(dataset.train)} photos in its train split; training needs at least 3")
    train, dev = _some(dataset.train, settings.train_photos), _some(dataset.dev, settings.dev_photos)
    check_photos(train + dev)
    return replace(dataset, train=train, dev=dev)


def _uncaptioned(folder: Path, settings: Settings) -> Dataset:
    """No caption is read, whatever lies beside the photos."""
    require_folder(folder)
    paths = sorted(Path(photo.path) for photo in find_photos(folder.resolve()).photos)
    examples = _some([Example(path, ()) for path in paths], settings.train_photos)
    if bad := unreadable(examples):
        log.warning("Leaving out %d photos that cannot be read: %s", len(bad), first_few(bad.values()))
    if len(good := [example for example in examples if example.path not in bad]) < _FEWEST_PHOTOS:
        raise SeesayError(f"{folder} has {len(good)} photos; training needs at least {_FEWEST_PHOTOS}")
    return Dataset(folder.resolve().name, good, [], [])


def _some(examples: list[Example], most: int) -> list[Example]:
    return spread(examples, most) if most else examples
