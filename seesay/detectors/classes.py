"""Which of a labelled detector's classes each photo shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from seesay.data.cache import FeatureCache
from seesay.data.photos import Photo, read_photo
from seesay.detectors.detr import DetrClassifier, detr_hash, detr_labels
from seesay.detectors.libraries import LIBRARY_KINDS, object_finder, read_object_detector
from seesay.detectors.objects import highest_confidences
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.cached import cache_key
from seesay.encoder.failures import explained
from seesay.errors import UsageError
from seesay.locations import as_path
from seesay.runtime.network import fingerprint

Classifier = Callable[[Sequence[Photo]], np.ndarray]


@dataclass(frozen=True)
class _Labelled:
    labels: dict[int, str]
    """By column of the classifier's answer."""
    side: int
    key: str
    load: Callable[[str], Classifier]


def class_names(settings: DetectorSettings) -> list[str]:
    return list(_labelled(settings).labels.values())


def class_confidences(settings: DetectorSettings, paths: Sequence[Path], device: str) -> tuple[list[str], np.ndarray]:
    """The class names, and each photo's highest confidence for each class: (photos, classes)."""
    detector = _labelled(settings)
    load = cache(detector.load)

    def compute(batch: list[Path]) -> np.ndarray:
        return load(device)([read_photo(path, detector.side) for path in batch])[:, list(detector.labels)]

    stored = FeatureCache("classes", cache_key(detector.key, device), np.dtype((np.float32, (len(detector.labels),))))
    return list(detector.labels.values()), stored.read(stored.fill(paths, compute))


def _labelled(settings: DetectorSettings) -> _Labelled:
    if settings.kind in LIBRARY_KINDS:
        return _from_library(settings)
    if settings.kind != "detr":
        raise UsageError(f"kind={settings.kind} finds boxes but names no classes; use detr, torchvision or detectron2")
    side = settings.detr_side
    key = fingerprint("detr", detr_hash(settings.detr), side)
    return _Labelled(detr_labels(settings.detr), side, key, partial(DetrClassifier, settings.detr, key, side))


def _from_library(settings: DetectorSettings) -> _Labelled:
    detector = read_object_detector(settings)
    numbers, names = detector.class_numbers, detector.class_names
    if settings.classes:
        with explained(f"cannot read {settings.classes}"):
            names = [line.strip() for line in as_path(settings.classes).read_text("utf-8-sig").strip().splitlines()]
    if names is None or len(names) != len(numbers):
        raise UsageError(f"name this detector's {len(numbers)} classes, one a line, in a file: --set classes=FILE")
    labels = {number: name for number, name in zip(numbers, names, strict=True) if name not in ("", "N/A")}
    key = fingerprint(detector.config, list(labels), *(array.tobytes() for array in detector.arrays.values()))

    def load(device: str) -> Classifier:
        find = object_finder(settings.kind, detector.config, detector.arrays, device)
        return partial(highest_confidences, find, classes=numbers)

    return _Labelled(labels, detector.config["side"], key, load)
