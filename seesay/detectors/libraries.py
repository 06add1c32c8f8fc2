"""The kinds of detector that another library runs. Each is imported only when it is used."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from seesay.detectors.settings import DetectorSettings
from seesay.encoder.failures import explained

if TYPE_CHECKING:
    from seesay.detectors.objects import Finder, ObjectDetector

LIBRARY_KINDS = {"torchvision": "seesay.detectors.faster_rcnn", "detectron2": "seesay.detectors.detectron"}


def read_object_detector(settings: DetectorSettings) -> ObjectDetector:
    """From the files that the user names."""
    return import_module(LIBRARY_KINDS[settings.kind]).read(settings)


def object_finder(kind: str, config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], device: str) -> Finder:
    """From data alone."""
    with explained(f"cannot rebuild the {kind} detector"):
        return import_module(LIBRARY_KINDS[kind]).finder(config, arrays, device)
