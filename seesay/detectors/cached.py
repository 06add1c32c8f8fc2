"""A data set's region records, computed once."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags

from seesay.data.cache import CachedRows, FeatureCache
from seesay.data.dataset import Example
from seesay.data.opening import open_file, open_image
from seesay.data.photos import read_photo
from seesay.detectors.detector import Detector
from seesay.detectors.regions import Regions
from seesay.encoder.cached import PatchTokens, cache_key


def cached_regions(detector: Detector, examples: Sequence[Example]) -> Regions:
    """All in memory at once. For a set of any size, use `stored_regions`."""
    return stored_regions(detector, examples).read_all()


def stored_regions(detector: Detector, examples: Sequence[Example]) -> CachedRows:
    """Pooled regions come from cached patch tokens, which every detector on that encoder shares."""

    def compute(batch: list[Path]) -> Regions:
        if detector.crops:
            return detector.encode([detector.read(path) for path in batch])
        tokens = PatchTokens(detector.encoder, batch).read_all().astype(np.float32)
        if detector.needs_only_tokens:
            return detector.from_sizes([_size(path) for path in batch], tokens)
        return detector.from_tokens([detector.read(path)[0] for path in batch], tokens)

    cache = FeatureCache("regions", cache_key(detector.fingerprint, detector.encoder.device), detector.record)
    return CachedRows(cache, cache.fill([example.path for example in examples], compute))


def _size(path: Path) -> tuple[int, int]:
    """An upright JPEG's header tells it. Anything else, or any trouble, is left to the full reader."""
    with suppress(Exception), open_file(path) as file, open_image(file) as image:
        if image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return image.size
    return read_photo(path, min_side=32).size
