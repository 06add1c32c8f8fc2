"""Recipes: which parts to train, in the order that they read one another."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seesay.data.formats import read_dataset
from seesay.data.lines import read_corpus
from seesay.encoder.base import DEFAULT_ENCODER, Encoder, load_encoder
from seesay.errors import SeesayError, UsageError
from seesay.locations import SHIPPED_MODEL, PathLike, as_path, as_paths
from seesay.model import Model, matching_part
from seesay.parts import PART_NAMES, Part
from seesay.runtime.device import choose_device
from seesay.training.job import Job
from seesay.training.settings import DetectorSettings, parse_settings

log = logging.getLogger(__name__)

RECIPES = {"all": PART_NAMES, **{name: (name,) for name in PART_NAMES}}


def train(
    recipe: str,
    data: PathLike | Sequence[PathLike],
    out: PathLike,
    corpus: PathLike | Sequence[PathLike] = (),
    settings: Mapping[str, object] = {},
    model: PathLike | None = None,
    device: str | None = None,
) -> dict[str, dict[str, Any]]:
    """Train the recipe's parts into `out`, with the earlier parts that they read: those of `model` where they
    fit, and newly trained ones where they do not. Returns the record of each part that was trained."""
    return _run(
        recipe,
        as_paths(data),
        as_path(out),
        as_paths(corpus),
        settings,
        as_path(model) if model else None,
        device,
    )


def _run(
    recipe: str,
    data: Sequence[Path],
    out: Path,
    corpora: Sequence[Path],
    changes: Mapping[str, object],
    base: Path | None,
    device: str | None,
) -> dict[str, dict[str, Any]]:
    if recipe not in RECIPES:
        raise UsageError(f"unknown recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    settings = parse_settings(changes)
    encoder_name = settings.encoder or (Model(base).part("detector").config["encoder"] if base else DEFAULT_ENCODER)
    if Path(encoder_name).is_dir():
        encoder_name = str(Path(encoder_name).resolve())
    device, base = choose_device(device), base or SHIPPED_MODEL
    job = Job([read_dataset(path) for path in data], [s for path in corpora for s in read_corpus(path)], out)
    if not (job.train and job.dev):
        raise SeesayError("training needs photos in both the train and dev splits; give the data set's folder")
    out.mkdir(parents=True, exist_ok=True)
    encoder = load_encoder(encoder_name, device)

    from seesay.align.aligner import Aligner
    from seesay.align.training import train_aligner
    from seesay.detectors.detector import Detector
    from seesay.generate.training import train_captioner

    parts: list[Part] = []
    trainers = {
        "detector": lambda: _make_detector(job, encoder, settings.detector, base, required=recipe == "detector"),
        "aligner": lambda: train_aligner(job, Detector(parts[0], encoder), settings.aligner),
        "captioner": lambda: train_captioner(
            job, Detector(parts[0], encoder), Aligner(parts[1], encoder), settings.captioner
        ),
    }
    wanted = {*RECIPES[recipe], *(["detector"] if settings.detector.kind == "detr" else [])}
    trained = []
    for name in PART_NAMES[: PART_NAMES.index(RECIPES[recipe][-1]) + 1]:
        reads = parts[-1].fingerprint if parts else encoder.fingerprint
        if name in wanted or not (part := matching_part(name, reads, base)):
            trained.append(part := trainers[name]())
        part.save(out)
        parts.append(part)
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return {part.name: part.trained for part in trained}


def _make_detector(job: Job, encoder: Encoder, settings: DetectorSettings, base: Path, required: bool) -> Part:
    from seesay.detectors.training import detr_part, train_head

    if settings.kind == "detr":
        return detr_part(encoder, settings)
    if all(any(example.boxes for example in split) for split in (job.train, job.dev)):
        return train_head(job, encoder, settings)
    if required:
        raise SeesayError("a detector needs boxes in train and dev: COCO's instances files, or Flickr30k Entities")
    part = matching_part("detector", encoder.fingerprint, base)
    log.info("The data has no boxes, so the boxes come from %s.", "the base model" if part else settings.detr)
    return part or detr_part(encoder, settings)
