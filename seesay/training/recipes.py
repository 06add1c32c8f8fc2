"""Recipes: which parts to train, in the order that they read one another."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from seesay.data.dataset import Dataset, split_by_photo
from seesay.data.formats import read_dataset
from seesay.data.lines import read_corpus
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.base import DEFAULT_ENCODER, Encoder, load_encoder
from seesay.errors import SeesayError, UsageError
from seesay.locations import SHIPPED_MODEL, PathLike, as_path, as_paths
from seesay.model import Model, matching_part
from seesay.parts import PART_NAMES, Part, load_part
from seesay.runtime.device import choose_device
from seesay.training.choices import Settings, parse_settings
from seesay.training.job import Job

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
    if recipe not in RECIPES:
        raise UsageError(f"unknown recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    parsed, out, device = parse_settings(settings), as_path(out), choose_device(device)
    if not model and "detector" not in RECIPES[recipe] and load_part(out, "detector"):
        model = out
    base = as_path(model) if model else SHIPPED_MODEL
    name = parsed.encoder or (Model(base, device).part("detector").config["encoder"] if model else DEFAULT_ENCODER)
    datasets = [_with_dev_split(read_dataset(path), path) for path in as_paths(data)]
    job = Job(datasets, [sentence for path in as_paths(corpus) for sentence in read_corpus(path)], out)
    out.mkdir(parents=True, exist_ok=True)
    encoder = load_encoder(str(Path(name).resolve()) if Path(name).is_dir() else name, device)
    trained = _train_parts(recipe, job, encoder, parsed, base)
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return {part.name: part.trained for part in trained}


def _with_dev_split(dataset: Dataset, path: Path) -> Dataset:
    if dataset.train and not dataset.dev:
        held_out = split_by_photo(dataset.name, dataset.train)
        dataset = replace(dataset, train=held_out.train + held_out.test, dev=held_out.dev)
    if not (dataset.train and dataset.dev):
        raise SeesayError(f"{path} has {len(dataset.train)} photos in its train split; training needs at least 3")
    return dataset


def _train_parts(recipe: str, job: Job, encoder: Encoder, settings: Settings, base: Path) -> list[Part]:
    from seesay.align.aligner import Aligner
    from seesay.align.training import train_aligner
    from seesay.detectors.detector import Detector
    from seesay.generate.training import train_captioner

    parts: list[Part] = []
    trainers = {
        "detector": lambda: _make_detector(job, encoder, settings.detector, base, required=recipe == "detector"),
        "aligner": lambda: train_aligner(job, Detector(parts[0], encoder), settings.aligner, settings.adapter),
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
        part.save(job.out)
        parts.append(part)
    return trained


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
