"""Choosing on dev what training does not: the blend's weights, what counts as weak, and the snippets' beta."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.grounding import ground, sentence_logits
from seesay.align.scoring import Blend, Evidence, Query, Weights, weigh_evidence
from seesay.data.dataset import Dataset, Example, objects_present
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.detectors.regions import REGIONS, Regions
from seesay.encoder.cached import sentence_vectors
from seesay.metrics.ranking import average_precisions, true_ranks
from seesay.parts import Part

log = logging.getLogger(__name__)

_PHOTOS, _CAPTIONS_A_PHOTO = 1000, 3
_CHOICES = {
    "alignment": (0.0, 0.001, 0.002, 0.003, 0.0045, 0.006, 0.008, 0.012),
    "scene": (0.0, 0.05, 0.1, 0.15, 0.2, 0.3),
    "commonness": (0.0, 0.005, 0.01, 0.015),
    "region": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
}
_BETAS = (0.5, 1.0, 1.5, 2.0, 3.0)
_BETAS_IN_SPREADS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
_ALIGNMENT_SPREAD = 5.0
"""The deviation between photos that `_CHOICES` suit. The paper's scores may have any scale, so theirs is measured."""
_PHOTOS_FOR_SPREAD = 100
_FIRST_HITS = 3
_RIGHT_HITS_CALLED_WEAK, _FOR_NAMES = 0.08, 0.15
"""Shares of each query's first right hits. Names' include objects that are barely there."""


class Trial(NamedTuple):
    queries: list[Query]
    evidence: Evidence
    relevant: np.ndarray
    """(queries, photos)"""


def tuned(part: Part, detector: Detector, datasets: Sequence[Dataset]) -> Part:
    log.info("Choosing the aligner's blend and snippet length on dev.")
    aligner = Aligner(part, detector.encoder)
    splits = [dataset.dev[:_PHOTOS] for dataset in datasets if dataset.dev]
    photos = [cached_regions(detector, split) for split in splits]
    blend = replace(
        aligner.blend, typical_scale=round(float(aligner.traits(photos[0]["codes"])[:, :REGIONS].mean()), 5)
    )
    if detector.encoder.reads_text:
        pairs = list(zip(splits, (regions["codes"] for regions in photos), strict=True))
        sentences = [caption_trial(aligner, *pair, _CAPTIONS_A_PHOTO) for pair in pairs]
        names = [name_trial(aligner, *pair) for pair in pairs if objects_present(pair[0])]
        unit = _ALIGNMENT_SPREAD / _spread([sentences[0].evidence.alignment]) if aligner.is_paper else 1.0
        for_sentences = _best_weights(sentences, unit)
        blend = replace(
            blend, sentences=for_sentences, names=_best_weights(names, unit, _FOR_NAMES) if names else for_sentences
        )
    chosen: dict[str, object] = {"blend": blend.to_config()}
    betas: Sequence[float] = _BETAS
    if aligner.is_paper:
        chosen["beta"] = spread = _spread_of_logits(aligner, splits[0], photos[0])
        betas = [spread * multiple for multiple in _BETAS_IN_SPREADS]
    if grounded := [e for split in splits for e in split if any(s.phrases for s in e.grounded)]:
        outcomes = ground(aligner, grounded, cached_regions(detector, grounded), betas)
        # With no box loss, accuracy barely depends on beta, and a reward for whole phrases picks whole sentences.
        for_wholeness = 0.0 if aligner.is_paper else 0.25
        merits = [outcome.correct.mean() + for_wholeness * outcome.in_one_piece.mean() for outcome in outcomes]
        chosen["beta"] = betas[int(np.argmax(merits))]
    return replace(part, config=part.config | chosen)


def _spread_of_logits(aligner: Aligner, examples: Sequence[Example], photos: Regions) -> float:
    captions = [example.captions[:1] for example in examples[:_PHOTOS_FOR_SPREAD]]
    return _spread([logits for *_, logits in sentence_logits(aligner, captions, photos[: len(captions)], False)])


def _spread(scores: Sequence[np.ndarray]) -> float:
    """The mean deviation along the last axis, to three figures."""
    return float(f"{np.mean([each.std(-1).mean() for each in scores]):.3g}") or 1.0


def caption_trial(aligner: Aligner, examples: Sequence[Example], codes: np.ndarray, captions_a_photo: int) -> Trial:
    """Finding photos by their captions."""
    owned = [(row, text) for row, example in enumerate(examples) for text in example.captions[:captions_a_photo]]
    relevant = np.array([row for row, _ in owned])[:, None] == np.arange(len(examples))
    return _trial(aligner, [text for _, text in owned], codes, relevant)


def name_trial(aligner: Aligner, examples: Sequence[Example], codes: np.ndarray) -> Trial:
    """Finding photos by the names of their labelled objects."""
    present = objects_present(examples)
    return _trial(aligner, list(present), codes, np.array(list(present.values())))


def _trial(aligner: Aligner, texts: list[str], codes: np.ndarray, relevant: np.ndarray) -> Trial:
    queries = aligner.read(texts, sentence_vectors(aligner.encoder, texts))
    return Trial(queries, weigh_evidence(queries, codes, aligner.traits(codes), aligner.blend.matching), relevant)


def _best_weights(
    trials: Sequence[Trial], alignment_unit: float, called_weak: float = _RIGHT_HITS_CALLED_WEAK
) -> Weights:
    """One weight at a time, twice over."""

    def scores(weights: Weights, trial: Trial) -> np.ndarray:
        return Blend(weights, weights).weights_for(trial.queries).combine(trial.evidence)

    def merit(weights: Weights) -> float:
        return sum(_precision(scores(weights, trial), trial.relevant) for trial in trials)

    def weak_level(weights: Weights, share: float) -> float:
        ranked = (np.sort(np.where(t.relevant, scores(weights, t), -np.inf))[:, -_FIRST_HITS:] for t in trials)
        right = np.concatenate([first[np.isfinite(first)] for first in ranked])
        return round(float(np.quantile(right, share)), 4)

    def typical(kind: str) -> float:
        of_best_right = (np.where(t.relevant, getattr(t.evidence, kind), -np.inf).max(1) for t in trials)
        return round(float(np.concatenate(list(of_best_right)).mean()), 3)

    best = Weights(alignment=0.0, typical_alignment=typical("alignment"), typical_scene=typical("scene"))
    choices = _CHOICES | {"alignment": tuple(alignment_unit * value for value in _CHOICES["alignment"])}
    for name, values in 2 * list(choices.items()):
        best = max((best._replace(**{name: value}) for value in values), key=merit)
    faded = weak_level(best._replace(alignment=0.0), _RIGHT_HITS_CALLED_WEAK)
    return best._replace(weak_below=weak_level(best, called_weak), weak_below_faded=faded)


def _precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    if (relevant.sum(1) == 1).all():  # The same measure, with no sort.
        return 100 * float(np.mean(1 / true_ranks(scores, relevant.argmax(1))))
    return float(average_precisions(scores, relevant).mean())
