"""Checking a request for figures, running its task, and writing its report."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from seesay.checks import checked_wording
from seesay.data.dataset import SPLITS
from seesay.data.formats import read_dataset
from seesay.detectors.cached import cached_regions
from seesay.errors import SeesayError, UsageError
from seesay.evaluation.boxes import measure_detector, measure_grounding
from seesay.evaluation.captions import measure_captions
from seesay.evaluation.outcome import Outcome
from seesay.evaluation.results import match_results
from seesay.evaluation.retrieval import measure_retrieval
from seesay.export.cards import Review
from seesay.export.files import ResultFile
from seesay.locations import PathLike, as_path
from seesay.model import Model

log = logging.getLogger(__name__)

TASKS = {"retrieval": "aligner", "captions": "captioner", "grounding": "aligner", "detector": "detector"}
"""Each task, and the part of the model that it measures."""

_Facts = dict[str, Any]


def evaluate(
    task: str,
    data: PathLike,
    split: str | None = None,
    model: PathLike | None = None,
    device: str | None = None,
    *,
    results: PathLike | None = None,
    html: PathLike | None = None,
    beam: int | None = None,
    meteor: bool = True,
) -> dict[str, Any]:
    """`task` is retrieval, captions, grounding or detector. The figures are percentages, under "metrics".

    `results` is a COCO results file to score in place of a model's captions, and `html` a report to write.
    """
    if task not in TASKS:
        raise UsageError(f"unknown task {task!r}; choose from {', '.join(TASKS)}")
    if split and split not in SPLITS:
        raise UsageError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    if task != "captions" and (results is not None or beam is not None):
        raise UsageError(f"{'a beam' if results is None else 'a results file'} is for the captions task only")
    if results is not None and beam is not None:
        raise UsageError("a results file is scored as it is; leave out the beam")
    if html is not None and as_path(html).suffix.lower() != ".html":
        raise UsageError(f"{html}: the name must end in .html")
    wording = checked_wording({"beam": beam})
    with nullcontext() if html is None else ResultFile(as_path(html)) as report:
        if results is None:
            opened = Model(as_path(model) if model else None, device)
            facts, outcome = _of_model(task, as_path(data), split, opened, wording, meteor)
        else:
            if model:
                log.warning("The model is not used: the captions come from %s.", results)
            facts, outcome = _of_results(as_path(results), as_path(data), split, meteor)
        answer = {"task": task, **facts, "metrics": outcome.metrics}
        if report:
            title = f"{task.capitalize()} on {facts['data']}, {facts['split']}"
            settings = {"photos": facts["photos"], **facts["settings"]}
            settings.pop("blend", None)  # Too many weights for a heading.
            report.add(Review(title, outcome.metrics, settings, outcome.cases()))
    return answer


def _of_model(
    task: str, data: Path, split: str | None, model: Model, wording: dict[str, Any], meteor: bool
) -> tuple[_Facts, Outcome]:
    part = model.part(TASKS[task])
    dataset = read_dataset(data)
    split = split or next((name for name in reversed(SPLITS) if dataset.split(name)), "test")
    if not (examples := dataset.split(split)):
        raise SeesayError(f"{data} has no photos in its {split} split; choose another with --split")
    if task == "grounding" and not any(s.phrases for example in examples for s in example.grounded):
        raise SeesayError(f"{data} links no phrases to boxes; grounding needs Flickr30k Entities")
    if task == "detector" and not any(example.boxes for example in examples):
        raise SeesayError(f"{data} has no boxes in its {split} split; they come from COCO's instances or Entities")
    settings = {
        "encoder": model.encoder.name,
        "detector": model.part("detector").config["kind"],
        "model": part.fingerprint,
        "device": model.device,
        **{key: value for key, value in part.config.items() if key in ("blend", "beta", "decoding")},
    }
    photos = cached_regions(model.detector, examples)
    if task == "captions":
        settings["decoding"] = settings["decoding"] | wording
        written = model.captioner.sentences(photos, replace(model.captioner.decoding, **wording))
        outcome = measure_captions([best for best, *_ in written], examples, dataset.train, meteor)
    elif task == "detector":
        outcome = measure_detector(examples, photos)
    else:
        outcome = (measure_retrieval if task == "retrieval" else measure_grounding)(model, examples, photos)
    return {"data": dataset.name, "split": split, "photos": len(examples), "settings": settings}, outcome


def _of_results(results: Path, data: Path, split: str | None, meteor: bool) -> tuple[_Facts, Outcome]:
    matched = match_results(results, data, split)
    facts = {"data": matched.data, "split": matched.split, "photos": len(matched.examples)}
    outcome = measure_captions(matched.captions, matched.examples, matched.train, meteor)
    return {**facts, "settings": {"results": str(results)}}, outcome
