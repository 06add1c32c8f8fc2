"""Choosing on dev what training does not: the blend's weights, what counts as weak, and the snippets' beta."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from seesay.align.aligner import Aligner
from seesay.align.grounding import ground
from seesay.align.scoring import Blend, Evidence, Query, weigh_evidence
from seesay.data.dataset import Dataset, Example, objects_present
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.encoder.cached import sentence_vectors
from seesay.metrics.ranking import mean_average_precision, true_ranks
from seesay.parts import Part

log = logging.getLogger(__name__)

_PHOTOS, _CAPTIONS_A_PHOTO = 1000, 3
_REGION_WEIGHTS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_ALIGNMENT_WEIGHTS = (0.0, 0.001, 0.002, 0.003, 0.004, 0.006, 0.008, 0.012)
_BETAS = (0.5, 1.0, 1.5, 2.0, 3.0, 4.0)
_WRONG_PHOTOS_CALLED_WEAK = 0.99


class _Trial(NamedTuple):
    queries: list[Query]
    evidence: Evidence
    relevant: np.ndarray


def tuned(part: Part, detector: Detector, datasets: Sequence[Dataset]) -> Part:
    log.info("Choosing the aligner's blend and snippet length on dev.")
    aligner = Aligner(part, detector.encoder)
    splits = [dataset.dev[:_PHOTOS] for dataset in datasets if dataset.dev]
    chosen: dict[str, object] = {}
    if detector.encoder.reads_text:
        chosen["blend"] = asdict(_best_blend([t for split in splits for t in _trials(aligner, detector, split)]))
    if grounded := [e for split in splits for e in split if any(s.phrases for s in e.grounded)]:
        outcomes = ground(aligner, grounded, cached_regions(detector, grounded), _BETAS)
        merits = [outcome.correct.mean() + outcome.in_one_piece.mean() / 2 for outcome in outcomes]
        chosen["beta"] = _BETAS[int(np.argmax(merits))]
    return replace(part, config=part.config | chosen)


def _trials(aligner: Aligner, detector: Detector, examples: Sequence[Example]) -> list[_Trial]:
    """Finding photos by their captions and, where objects are labelled, by the objects' names."""
    codes = cached_regions(detector, examples)["codes"]

    def trial(texts: list[str], relevant: np.ndarray) -> _Trial:
        queries = aligner.read(texts, sentence_vectors(aligner.encoder, texts))
        return _Trial(queries, weigh_evidence(queries, codes), relevant)

    owners, captions = zip(
        *((row, text) for row, e in enumerate(examples) for text in e.captions[:_CAPTIONS_A_PHOTO]),
        strict=True,
    )
    trials = [trial(list(captions), np.array(owners)[:, None] == np.arange(len(examples)))]
    if present := objects_present(examples):
        trials.append(trial(list(present), np.array(list(present.values()))))
    return trials


def _best_blend(trials: Sequence[_Trial]) -> Blend:
    typical = float(np.mean(trials[0].evidence.alignment[trials[0].relevant]))
    # The fewest words and the most: object names, where the data has them, and captions.
    by_length = sorted(trials, key=lambda trial: np.mean([len(query.words) for query in trial.queries]))
    weak = [_level_of_wrong_photos(trial) for trial in (by_length[0], by_length[-1])]

    def merit(blend: Blend) -> float:
        return sum(_precision(blend.combine(t.queries, t.evidence), t.relevant) for t in trials)

    weights = product(_REGION_WEIGHTS, _ALIGNMENT_WEIGHTS)
    return max((Blend(*pair, round(typical, 3), *weak) for pair in weights), key=merit)


def _level_of_wrong_photos(trial: _Trial) -> float:
    wrong = trial.evidence.region[~trial.relevant]
    return round(float(np.quantile(wrong, _WRONG_PHOTOS_CALLED_WEAK)), 4) if len(wrong) else -1.0


def _precision(scores: np.ndarray, relevant: np.ndarray) -> float:
    if (relevant.sum(1) == 1).all():  # The same measure, with no sort.
        return 100 * float(np.mean(1 / true_ranks(scores, relevant.argmax(1))))
    return mean_average_precision(scores, relevant)
