"""Boxes against labelled ones: those that the detector proposes, and those that the aligner gives to phrases."""

from collections.abc import Iterator, Sequence

import numpy as np

from seesay.data.dataset import Example, GroundedSentence
from seesay.detectors.regions import BOXES, Regions
from seesay.evaluation.outcome import Outcome, worst_and_best
from seesay.export.cards import Case, Mark
from seesay.metrics.boxes import box_recall
from seesay.model import Model


def measure_detector(examples: Sequence[Example], photos: Regions) -> Outcome:
    labelled = [[each.box for each in example.boxes] for example in examples]
    figures, finders = box_recall(labelled, photos["boxes"][:, 1:].tolist(), BOXES)
    boxed = [(example, own) for example, own in zip(examples, finders, strict=True) if own]

    def case(row: int) -> Case:
        example, own = boxed[row]
        marks = [
            Mark(f"{'found' if finder else 'missed'} {each.label}".strip(), each.box, finder)
            for each, finder in zip(example.boxes, own, strict=True)
        ]
        return Case(example.path, f"{sum(map(bool, own))} of {len(own)} found", marks=marks)

    metrics = {**figures, "proposals": BOXES, "boxes": sum(map(len, labelled))}
    return Outcome(metrics, lambda: worst_and_best([_merit(list(map(bool, own))) for _, own in boxed], case))


def measure_grounding(model: Model, examples: Sequence[Example], photos: Regions) -> Outcome:
    from seesay.align.grounding import ground, sentence_logits  # Here, because the other tasks can do without torch.

    aligner = model.aligner
    (outcome,) = ground(aligner, examples, photos, [aligner.beta])
    sentences = [(row, each) for row, example in enumerate(examples) for each in example.grounded if each.phrases]
    correct = np.split(outcome.correct, np.cumsum([len(sentence.phrases) for _, sentence in sentences])[:-1])

    def marks(row: int, sentence: GroundedSentence, right: np.ndarray) -> Iterator[Mark]:
        ((_, query, logits),) = sentence_logits(aligner, [[sentence.text]], photos[row : row + 1])
        (spans,) = aligner.spans(query, logits)
        for phrase, is_right in zip(sentence.phrases, right, strict=True):
            region = next(span.region for span in spans if span.end >= phrase.end)
            text = f"{'right' if is_right else 'wrong'}: {sentence.text[phrase.start : phrase.end]}"
            yield Mark(text, phrase.box, photos["boxes"][row, region].tolist())

    def case(at: int) -> Case:
        (row, sentence), right = sentences[at], correct[at]
        verdict = f"{right.sum()} of {len(right)} right"
        return Case(examples[row].path, verdict, sentence.text, marks=list(marks(row, sentence, right)))

    metrics = {
        "accuracy": 100 * float(outcome.correct.mean()),
        "top_box_accuracy": 100 * float(outcome.top_box_correct.mean()),
        "best_box_accuracy": 100 * float(outcome.any_box_correct.mean()),
        "phrases_in_one_piece": 100 * float(outcome.in_one_piece.mean()),
        "words_a_snippet": float(outcome.snippet_words.mean()),
        "phrases": len(outcome.correct),
    }
    return Outcome(metrics, lambda: worst_and_best([_merit(own.tolist()) for own in correct], case))


def _merit(right: Sequence[bool]) -> tuple[float, int]:
    """0 of 5 is worse than 0 of 1, and 5 of 5 is better than 1 of 1."""
    return sum(right) / len(right), 2 * sum(right) - len(right)
