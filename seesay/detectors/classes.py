"""Which of a labelled detector's classes each photo shows."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from seesay.data.cache import FeatureCache, content_key
from seesay.data.photos import read_photo
from seesay.detectors.detr import DetrClassifier, detr_folder, detr_labels
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.cached import cache_key
from seesay.errors import UsageError
from seesay.runtime.network import fingerprint


def class_names(settings: DetectorSettings) -> list[str]:
    return list(_labels(settings).values())


def class_confidences(settings: DetectorSettings, paths: Sequence[Path], device: str) -> tuple[list[str], np.ndarray]:
    """The class names, and each photo's highest confidence for each class: (photos, classes)."""
    labels, side = _labels(settings), settings.detr_side
    key = fingerprint("detr", content_key(detr_folder(settings.detr) / "model.safetensors").hex(), side)
    classifier = cache(lambda: DetrClassifier(settings.detr, key, side, device))

    def compute(batch: list[Path]) -> np.ndarray:
        return classifier()([read_photo(path, side) for path in batch])[:, list(labels)]

    stored = FeatureCache("classes", cache_key(key, device), np.dtype((np.float32, (len(labels),))))
    return list(labels.values()), stored.read(stored.fill(paths, compute))


def _labels(settings: DetectorSettings) -> dict[int, str]:
    if settings.kind != "detr":
        raise UsageError(f"kind={settings.kind} finds boxes but names no classes; use kind=detr")
    return detr_labels(settings.detr)
