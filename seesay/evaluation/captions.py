"""Captions against people's, whoever wrote them."""

import logging
from collections.abc import Sequence

from seesay.data.dataset import Example
from seesay.evaluation.outcome import Outcome, worst_and_best
from seesay.export.cards import Case
from seesay.metrics.captions import scores_and_ciders, tokenize_for_metrics
from seesay.metrics.meteor import meteor_score

log = logging.getLogger(__name__)


def measure_captions(
    written: Sequence[str], examples: Sequence[Example], train: Sequence[Example], meteor: bool
) -> Outcome:
    references = [example.captions for example in examples]
    metrics, ciders = scores_and_ciders(written, references)
    if len(written) == 1:
        log.warning("CIDEr-D weighs words over all photos, so that of one photo is 0.")
    if meteor and (score := meteor_score(written, references)) is not None:
        metrics["meteor"] = score
    words = list(map(tokenize_for_metrics, written))
    metrics["distinct"] = 100 * len(set(words)) / len(words)
    if train:
        seen = {tokenize_for_metrics(text) for example in train for text in example.captions}
        metrics["copies"] = 100 * sum(text in seen for text in words) / len(words)

    def case(row: int) -> Case:
        return Case(examples[row].path, f"CIDEr-D {ciders[row]:.1f}", written[row], references[row])

    return Outcome(metrics, lambda: worst_and_best(ciders.tolist(), case))
