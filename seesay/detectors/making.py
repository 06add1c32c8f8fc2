"""Making a detector part of any kind."""

import logging
from dataclasses import replace

from seesay.detectors.detr import detr_hash
from seesay.detectors.libraries import LIBRARY_KINDS, read_object_detector
from seesay.detectors.settings import DetectorSettings
from seesay.detectors.training import train_head
from seesay.detectors.tuned import detector_part
from seesay.encoder.base import Encoder
from seesay.errors import SeesayError, UsageError
from seesay.parts import Part
from seesay.training.job import Job

log = logging.getLogger(__name__)


def make_detector(job: Job, encoder: Encoder, settings: DetectorSettings, base: Part | None, required: bool) -> Part:
    """`base` is a detector that reads this encoder. It stands in for a head that cannot be trained, unless
    one is `required`."""
    if settings.kind != "head":
        return fixed_detector(encoder, settings)
    if encoder.grid == 1:
        obstacle = f"a proposal head needs a map of features, and {encoder.name} gives one vector"
    elif not all(any(example.boxes for example in split) for split in (job.train, job.dev)):
        obstacle = "a detector needs boxes in train and dev: COCO's instances files, or Flickr30k Entities"
    else:
        return _with_regions(train_head(job, encoder, settings), encoder, settings)
    if required:
        raise SeesayError(obstacle)
    log.info("The boxes come from %s, since %s.", "the base model" if base else settings.detr, obstacle)
    return _with_regions(base, encoder, settings) if base else fixed_detector(encoder, replace(settings, kind="detr"))


def fixed_detector(encoder: Encoder, settings: DetectorSettings) -> Part:
    """A detector of any kind that trains nothing."""
    kind = {"kind": settings.kind}
    if settings.kind == "grid":
        part = detector_part(encoder, kind, trained={})
    elif settings.kind == "detr":
        detr = {"name": settings.detr, "weights": detr_hash(settings.detr), "side": settings.detr_side}
        part = detector_part(encoder, {**kind, **detr, "overlap": settings.overlap}, trained={})
    elif settings.kind in LIBRARY_KINDS:
        found = read_object_detector(settings)
        config = {**kind, **found.config, "overlap": settings.overlap}
        part = detector_part(encoder, config, trained={}, arrays=found.arrays)
    else:
        raise UsageError(f"kind={settings.kind}: only grid, detr, torchvision and detectron2 need no training")
    return _with_regions(part, encoder, settings)


def _with_regions(part: Part, encoder: Encoder, settings: DetectorSettings) -> Part:
    pooled_would_be_alike = encoder.grid == 1 and part.config["kind"] != "grid"
    if settings.regions == "crops" or pooled_would_be_alike:
        return replace(part, config=part.config | {"regions": "crops"})
    return part
