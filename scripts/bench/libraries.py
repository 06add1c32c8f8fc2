"""Photo folders and indexes to measure on."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from seesay.data.cache import content_key
from seesay.data.dataset import Example
from seesay.data.folders import find_photos
from seesay.detectors.cached import cached_regions
from seesay.detectors.regions import Regions
from seesay.model import Model
from seesay.retrieval.store import Store


def enlarged_photos(examples: Sequence[Example], size: tuple[int, int], folder: Path) -> Path:
    """With a sensor's grain added, so that the files are as heavy to decode as a camera's."""
    folder.mkdir(parents=True)
    grain = np.random.default_rng(0).normal(0, 4, (size[1], size[0], 1)).astype(np.int16)
    for example in examples:
        pixels = np.asarray(Image.open(example.path).convert("RGB").resize(size, Image.Resampling.BICUBIC)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / example.path.name, quality=92)
    return folder


def indexed_library(examples: Sequence[Example], folder: Path) -> Regions:
    """Copy the photos to `folder`/photos, and fill `folder`/index from the feature cache to save encoding them."""
    detector = Model(device="cpu").detector
    regions = cached_regions(detector, examples)
    (folder / "photos").mkdir(parents=True)
    for number, example in enumerate(examples):
        shutil.copyfile(example.path, folder / "photos" / f"{number:06}.jpg")
    with closing(Store(folder / "index", create=True)) as store, store.writing():
        for file, record in zip(find_photos((folder / "photos").resolve()).photos, regions, strict=True):
            store.put_photo(file, content := content_key(Path(file.path)))
            store.put_regions(content, detector.fingerprint, detector.encoder.fingerprint, record)
    return regions
