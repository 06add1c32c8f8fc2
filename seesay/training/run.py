"""`seesay train`: a recipe's parts, trained in the order that they read one another."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from seesay.align.aligner import Aligner
from seesay.align.training import train_aligner
from seesay.detectors.detector import Detector
from seesay.detectors.making import make_detector
from seesay.encoder.base import DEFAULT_ENCODER, Encoder, load_encoder
from seesay.errors import UsageError
from seesay.generate.training import train_captioner
from seesay.locations import SHIPPED_MODEL, PathLike, as_path, as_paths
from seesay.model import Model, matching_part
from seesay.parts import PART_NAMES, Part, load_part
from seesay.training import ranks
from seesay.training.choices import Settings
from seesay.training.conflicts import check_detector, check_encoder, check_settings, settings_for
from seesay.training.inputs import read_job
from seesay.training.job import Job
from seesay.training.launch import joined, launched_rank, own_device
from seesay.training.recipes import Recipe, find_recipe
from seesay.unpaired.text_only import train_text_only
from seesay.unpaired.unsupervised import train_unsupervised
from seesay.urls import is_url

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
    fit, and newly trained ones where they do not. Returns the record of each part that was trained.

    Under torchrun every process calls this, and rank 0 alone reads `model` and writes `out`."""
    chosen, out, device = find_recipe(recipe), as_path(out), own_device(device)
    if chosen.unpaired_stages and launched_rank() is not None:
        raise UsageError(f"{recipe} trains in one process; run it without torchrun")
    parsed, keys = settings_for(chosen, settings), {key.rpartition(".")[2].lower() for key in settings}
    check_settings(chosen, parsed)
    with joined(device):
        job = read_job(chosen, parsed, as_paths(data), as_paths(corpus), out)
        ranks.on_first(lambda: _make_model_folder(out))
        with _base_model(chosen, model, out) as base:
            if "encoder" not in keys and (model or (base != SHIPPED_MODEL and not parsed.encoder)):
                encoder = Model(base, device).encoder
            else:
                encoder = _named_encoder(parsed, "encoder" in keys, device)
            check_encoder(chosen, parsed, encoder)

            borrows = model or chosen.borrows_detector
            detector = borrowed = matching_part("detector", encoder.fingerprint, base) if borrows else None
            if not detector or keys & {"kind", "regions"} or "detector" in chosen.trains:
                check_detector(parsed, parsed.detector.kind, parsed.detector.regions)
                detector = make_detector(job, encoder, parsed.detector, borrowed, chosen.trains == ("detector",))
            check_detector(parsed, detector.config["kind"], detector.config.get("regions"))
            parts, kept = _train_on(Detector(detector, encoder), chosen, job, parsed, base)
        # Only now, so that a run that fails leaves the model that was in `out`.
        ranks.on_first(lambda: _finish(job, parts))
    return {part.name: part.trained for part in parts if part.trained and part not in (borrowed, kept)}


def _make_model_folder(out: Path) -> None:
    if is_url(out) or out.is_file():
        raise UsageError(f"{out} is a {'URL' if is_url(out) else 'file'}; --out names a local folder for the model")
    out.mkdir(parents=True, exist_ok=True)


@contextmanager
def _base_model(recipe: Recipe, model: PathLike | None, out: Path) -> Iterator[Path]:
    """The folder to take parts from. Other ranks may not see rank 0's disk, so they get a copy."""

    def choose() -> Path | None:
        goes_on = recipe.borrows_detector and "detector" not in recipe.trains and load_part(out, "detector")
        base = Model(as_path(model), "cpu").folder if model else out if goes_on else SHIPPED_MODEL
        return None if base == SHIPPED_MODEL else base

    if not (base := ranks.on_first(choose)) or ranks.count() == 1:
        yield base or SHIPPED_MODEL
        return
    parts = ranks.on_first(lambda: [load_part(base, name) for name in PART_NAMES])
    with TemporaryDirectory() as copy:
        for part in filter(None, parts):
            part.save(Path(copy))
        yield Path(copy) if ranks.own_rank() else base


def _named_encoder(settings: Settings, by_user: bool, device: str) -> Encoder:
    by_word_list = not by_user and settings.concepts.are_listed
    name = DEFAULT_ENCODER if by_word_list or not settings.encoder else settings.encoder
    return load_encoder(str(Path(name).resolve()) if Path(name).is_dir() else name, device)


def _finish(job: Job, parts: list[Part]) -> None:
    for part in parts:
        part.save(job.out)
    shutil.rmtree(job.checkpoints, ignore_errors=True)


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
        opened = Aligner(aligner, detector.encoder) if aligner else None
        detector, captioner = train_captioner(job, detector, opened, captioning)
    aligner = aligner if aligner and aligner.reads == detector.fingerprint else None
    return [part for part in (detector.part, aligner, captioner) if part], kept
