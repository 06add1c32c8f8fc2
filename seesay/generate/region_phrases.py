"""The (region, phrase) pairs that teach the decoder to caption boxes: labelled ones, and those the aligner infers."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import torch

from seesay.align.aligner import Aligner
from seesay.align.grounding import sentence_logits
from seesay.data.dataset import Box, Example
from seesay.data.words import ARTICLES, AUXILIARIES, LINKING_WORDS, split_words
from seesay.detectors.boxes import iou
from seesay.detectors.regions import Regions

_LEAST_SCORE = 0.25
_MOST_WORDS = 7
_CAPTIONS_ALIGNED = 3
_NOT_A_START = LINKING_WORDS | AUXILIARIES


Pairs = list[tuple[int, list[str]]]
"""One photo's region numbers and words."""


def region_phrases(aligner: Aligner, examples: Sequence[Example], photos: Regions, labelled: bool) -> list[Pairs]:
    """The aligner infers them for photos whose captions are not linked to boxes, or for all unless `labelled`."""
    if not labelled:
        examples = [Example(example.path, example.captions) for example in examples]
    pairs = [labelled_phrases(example, boxes) for example, boxes in zip(examples, photos["boxes"], strict=True)]
    captions = [() if example.grounded else example.captions[:_CAPTIONS_ALIGNED] for example in examples]
    for row, query, logits in sentence_logits(aligner, captions, photos, use_encoder=False):
        (spans,) = aligner.spans(query, logits)
        # A region's later snippets are about what it does ("is running"), and name nothing.
        first_spans = {span.region: span for span in reversed(spans)}
        for span in first_spans.values():
            words = as_phrase(split_words(query.text[span.start : span.end]))
            if span.region and span.score >= _LEAST_SCORE and 0 < len(words) <= _MOST_WORDS:
                pairs[row].append((span.region, words))
    return pairs


def labelled_phrases(example: Example, boxes: np.ndarray) -> Pairs:
    """Each linked phrase, and each kind of labelled object, for the region that fits it best."""

    def fit(box: Box) -> tuple[float, int]:
        overlaps = iou(torch.tensor(box), regions)
        return float(overlaps.max()), 1 + int(overlaps.argmax())

    regions = torch.tensor(boxes[1:])
    linked = [(fit(p.box), s.text[p.start : p.end]) for s in example.grounded for p in s.phrases]
    objects = {label: place for place, label in sorted((fit(b.box), b.label) for b in example.boxes if b.label)}
    # Captions have better words for people.
    named = [(at, f"{'an' if name[0] in 'aeiou' else 'a'} {name}") for name, at in objects.items() if name != "person"]
    return [(region, split_words(text)[:_MOST_WORDS]) for (overlap, region), text in linked + named if overlap >= 0.5]


def as_phrase(words: list[str]) -> list[str]:
    """Without the words that tied it to its sentence: "and is wearing a red hat with" gives "a red hat"."""
    while words and (words[0] in _NOT_A_START or _is_verb_before_object(words)):
        words = words[1:]
    words = list(takewhile(lambda word: word not in ("is", "are"), words))
    while words and words[-1] in _NOT_A_START | ARTICLES:
        words = words[:-1]
    return [] if len(words) == 1 and words[0].endswith("ing") else words


def _is_verb_before_object(words: list[str]) -> bool:
    return len(words) > 2 and words[0].endswith("ing") and words[1] in ARTICLES | LINKING_WORDS
