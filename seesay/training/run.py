"""`seesay train`: a recipe's parts, trained in the order that they read one another."""

import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seesay.align.aligner import Aligner
from seesay.align.training import train_aligner
from seesay.detectors.detector import Detector
from seesay.detectors.making import make_detector
from seesay.encoder.base import DEFAULT_ENCODER, load_encoder
from seesay.generate.training import train_captioner
from seesay.locations import SHIPPED_MODEL, PathLike, as_path, as_paths
from seesay.model import Model, matching_part
from seesay.parts import Part, load_part
from seesay.runtime.device import choose_device
from seesay.training.choices import Settings
from seesay.training.conflicts import check_detector, check_encoder, check_settings, settings_for
from seesay.training.inputs import read_job
from seesay.training.job import Job
from seesay.training.recipes import Recipe, find_recipe
from seesay.unpaired.concepts import LABELLED_DETECTORS
from seesay.unpaired.text_only import train_text_only
from seesay.unpaired.unsupervised import train_unsupervised

log = logging.getLogger(__name__)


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
    chosen, out, device = find_recipe(recipe), as_path(out), choose_device(device)
    parsed = settings_for(chosen, settings)
    check_settings(chosen, parsed)
    job = read_job(chosen, parsed, as_paths(data), as_paths(corpus), out)
    out.mkdir(parents=True, exist_ok=True)
    goes_on = chosen.borrows_detector and "detector" not in chosen.trains and load_part(out, "detector")
    base = as_path(model) if model else out if goes_on else SHIPPED_MODEL
    keys = {key.rpartition(".")[2].lower() for key in settings}
    if "encoder" not in keys and base != SHIPPED_MODEL and (model or not parsed.encoder):
        encoder = Model(base, device).encoder
    else:
        by_word_list = "encoder" not in keys and parsed.concepts.concepts not in LABELLED_DETECTORS
        name = DEFAULT_ENCODER if by_word_list or not parsed.encoder else parsed.encoder
        encoder = load_encoder(str(Path(name).resolve()) if Path(name).is_dir() else name, device)
    check_encoder(chosen, parsed, encoder)

    borrowed = matching_part("detector", encoder.fingerprint, base) if model or chosen.borrows_detector else None
    detector_part = borrowed
    if not detector_part or keys & {"kind", "regions"} or "detector" in chosen.trains:
        check_detector(parsed, parsed.detector.kind, parsed.detector.regions)
        detector_part = make_detector(job, encoder, parsed.detector, borrowed, chosen.trains == ("detector",))
    check_detector(parsed, detector_part.config["kind"], detector_part.config.get("regions"))
    parts, kept = _train_on(Detector(detector_part, encoder), chosen, job, parsed, base)
    # Only now, so that a run that fails leaves the model that was in `out`.
    for part in parts:
        part.save(out)
    shutil.rmtree(job.checkpoints, ignore_errors=True)
    return {part.name: part.trained for part in parts if part.trained and part not in (borrowed, kept)}


def _train_on(
    detector: Detector, recipe: Recipe, job: Job, settings: Settings, base: Path
) -> tuple[list[Part], Part | None]:
    """The model's parts, and the aligner among them if it is the base model's."""
    if recipe.unpaired_stages:
        unpaired: Callable[..., Part] = train_text_only if "text" in recipe.stages else train_unsupervised
        return [detector.part, unpaired(job, detector, settings)], None
    captions, captioning = "captioner" in recipe.trains, settings.captioner
    aligner = kept = None
    if "aligner" not in recipe.trains and captions and captioning.needs_aligner and not settings.aligner.finetune:
        aligner = kept = matching_part("aligner", detector.fingerprint, base)
    if "aligner" in recipe.trains or (captions and captioning.needs_aligner and not kept):
        detector, aligner = train_aligner(job, detector, settings.aligner, settings.adapter)
    captioner = None
    if captions:
        detector, captioner = train_captioner(job, detector, aligner and Aligner(aligner, detector.encoder), captioning)
    aligner = aligner if aligner and aligner.reads == detector.fingerprint else None
    return [part for part in (detector.part, aligner, captioner) if part], kept
