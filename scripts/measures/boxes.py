"""Phrases to boxes, at IoU 0.5."""

from dataclasses import replace

import numpy as np
from bench.timing import table

from measures.ablation import short_aligner
from measures.intervals import mean, phrase_owners
from measures.study import Study, Tables
from seesay.align.aligner import Aligner
from seesay.align.grounding import Grounding, ground
from seesay.align.links import named_objects
from seesay.data.dataset import Example, GroundedSentence
from seesay.data.words import split_words
from seesay.detectors.regions import Regions


def tables(study: Study) -> Tables:
    aligner, flickr = study.model.aligner, study.flickr
    named = [_with_objects_held_once(example) for example in study.coco.examples]
    linked, objects = _outcome(aligner, flickr.examples, flickr.photos), _outcome(aligner, named, study.coco.photos)
    unlinked = _outcome(short_aligner(study, {"box_loss": 0}), flickr.examples, flickr.photos)
    heads = (split_words(s.text[p.start : p.end])[-1] for e in flickr.examples for s in e.grounded for p in s.phrases)
    unfamiliar = np.array([not aligner.knows(word) for word in heads])
    rows = [
        _row("Entities phrases", *linked),
        _row("The same, aligner trained with no links", *unlinked),
        _row("Those that end in an unfamiliar word", *linked, unfamiliar),
        _row("COCO captions that name an object held once", *objects),
    ]
    header = ["", "Phrases", "Right box", "Always the top box", "Best of the 20", "In one snippet", "Words a snippet"]
    yield "boxes", table(header, rows)


def _with_objects_held_once(example: Example) -> Example:
    labels = [labelled.label for labelled in example.boxes]
    lone = replace(example, boxes=tuple(labelled for labelled in example.boxes if labels.count(labelled.label) == 1))
    sentences = (GroundedSentence(text, tuple(named_objects(lone, text))) for text in example.captions)
    return replace(example, grounded=tuple(sentence for sentence in sentences if sentence.phrases))


def _outcome(aligner: Aligner, examples: list[Example], photos: Regions) -> tuple[Grounding, np.ndarray]:
    return ground(aligner, examples, photos, [aligner.beta])[0], phrase_owners(examples)


def _row(title: str, outcome: Grounding, owners: np.ndarray, only: np.ndarray | None = None) -> list[str]:
    rows = slice(None) if only is None else only
    others = outcome.top_box_correct, outcome.any_box_correct, outcome.in_one_piece
    return [
        title,
        f"{len(owners[rows]):,}",
        mean(100.0 * outcome.correct[rows], owners[rows]),
        *(f"{100 * share[rows].mean():.1f}" for share in others),
        f"{outcome.snippet_words.mean():.1f}" if only is None else "",
    ]
