"""Making a detector part of any kind."""

import logging
from dataclasses import replace

from seesay.detectors.settings import DetectorSettings
from seesay.detectors.training import detr_part, train_head
from seesay.detectors.tuned import detector_part
from seesay.encoder.base import Encoder
from seesay.errors import SeesayError, UsageError
from seesay.parts import Part
from seesay.training.job import Job

log = logging.getLogger(__name__)


def make_detector(job: Job, encoder: Encoder, settings: DetectorSettings, base: Part | None, required: bool) -> Part:
    """`base` is a detector that reads this encoder. It stands in for a head that is not `required` and
    that the data has no boxes to train."""
    if settings.kind != "head":
        return fixed_detector(encoder, settings)
    if all(any(example.boxes for example in split) for split in (job.train, job.dev)):
        return train_head(job, encoder, settings)
    if required:
        raise SeesayError("a detector needs boxes in train and dev: COCO's instances files, or Flickr30k Entities")
    log.info("The data has no boxes, so the boxes come from %s.", "the base model" if base else settings.detr)
    return base or fixed_detector(encoder, replace(settings, kind="detr"))


def fixed_detector(encoder: Encoder, settings: DetectorSettings) -> Part:
    """A detector of any kind that trains nothing."""
    if settings.kind == "head":
        raise UsageError("kind=head has to be trained on boxes; kind=grid and kind=detr need no training")
    if settings.kind == "detr":
        return detr_part(encoder, settings)
    return detector_part(encoder, {"kind": "grid"}, trained={})
