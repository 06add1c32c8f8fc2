"""A data set's region records, pooled once from its cached patch tokens."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seesay.data.cache import FeatureCache
from seesay.data.dataset import Example
from seesay.detectors.detector import Detector
from seesay.detectors.regions import Regions
from seesay.encoder.cached import PatchTokens, cache_key


def cached_regions(detector: Detector, examples: Sequence[Example]) -> Regions:
    def compute(batch: list[Path]) -> Regions:
        tokens = patch_tokens.read([rows[path] for path in batch]).astype(np.float32)
        return detector.from_tokens([detector.read(path)[0] for path in batch], tokens)

    paths = [example.path for example in examples]
    rows = {path: row for row, path in enumerate(paths)}
    patch_tokens = PatchTokens(detector.encoder, paths)
    cache = FeatureCache("regions", cache_key(detector.fingerprint, detector.encoder.device), detector.record)
    return cache.read(cache.fill(paths, compute))
