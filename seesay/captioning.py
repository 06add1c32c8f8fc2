"""From photos to Caption results. One process and a cluster's workers both run this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from seesay import checks
from seesay.detectors.regions import BOXES, pixel_box
from seesay.errors import PhotoError
from seesay.model import Model
from seesay.results import Caption, Failure, RegionCaption
from seesay.runtime.batches import in_batches

PHOTOS_A_BATCH = 128


@dataclass(frozen=True)
class CaptionRequest:
    regions: bool = False
    box: Sequence[float] | None = None
    decoding: dict[str, Any] = field(default_factory=dict)
    """Changes to the model's own."""

    @classmethod
    def checked(cls, regions: bool, box: Sequence[float] | None, wording: checks.Wording) -> CaptionRequest:
        checks.check_box(box)
        return cls(regions, box, checks.checked_wording(wording))


def caption_photos(
    model: Model, paths: Sequence[Path], request: CaptionRequest, found: Iterator[np.void | PhotoError]
) -> Iterator[Caption | Failure]:
    """`found` gives the photos' records. A request with a box needs their pixels instead, and leaves it unread."""
    if request.box is not None:
        found = model.detector.detect_with_box(paths, request.box)
    for batch in in_batches(zip(paths, found, strict=True), PHOTOS_A_BATCH):
        photos = np.array([photo for _, photo in batch if not isinstance(photo, PhotoError)])
        written = []
        if len(photos):
            captioner, also = model.captioner, None if request.box is None else BOXES
            written = captioner.caption(photos, request.regions, also, replace(captioner.decoding, **request.decoding))
        for path, photo in batch:
            if isinstance(photo, PhotoError):
                yield Failure(str(path), str(photo))
                continue
            (sentence, *others), phrases = written.pop(0)
            boxes = [RegionCaption(pixel_box(photo, n), float(photo["scores"][n]), text) for n, text in phrases]
            yield Caption(str(path), sentence, boxes, others)
