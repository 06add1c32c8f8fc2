"""Concepts: the things that a photo shows, and the words of a sentence that name them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from seesay.data.dataset import Example
from seesay.data.lines import read_lines
from seesay.data.words import split_words
from seesay.detectors.cached import stored_regions
from seesay.detectors.classes import class_confidences, class_names
from seesay.detectors.detector import Detector
from seesay.detectors.regions import to_code_space
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.cached import sentence_vectors
from seesay.errors import SeesayError
from seesay.unpaired.settings import ConceptSettings

MOST_CONCEPTS = 20_000
_SHARPNESS, _SOFTENING = 100.0, 0.3
_OTHER_NAMES = {
    "person": "man men woman women people boy girl child children kid guy lady player",
    "airplane": "plane jet",
    "bicycle": "bike",
    "cell phone": "phone cellphone",
    "couch": "sofa",
    "cow": "cattle",
    "dining table": "table",
    "donut": "doughnut",
    "fire hydrant": "hydrant",
    "potted plant": "plant",
    "refrigerator": "fridge",
    "sports ball": "ball",
    "baseball bat": "bat",
    "tennis racket": "racket racquet",
    "tv": "television monitor",
}
"""What people call some of COCO's classes."""


class Lexicon:
    """A concept is named by its own words or their plural, and a longer name wins over one inside it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        own = [(tuple(split_words(name.replace("_", " "))), number) for number, name in enumerate(names)]
        others = [((word,), n) for n, name in enumerate(names) for word in _OTHER_NAMES.get(name, "").split()]
        plurals = [((*words[:-1], plural), n) for words, n in others + own for plural in _plurals(words[-1])]
        self._concepts = dict(plurals + others + own)
        self._longest = max(map(len, self._concepts))

    def mentions(self, words: Sequence[str]) -> dict[int, int]:
        """Each concept that is named, and the place of its first mention's last word."""
        found: dict[int, int] = {}
        start = 0
        while start < len(words):
            ends = range(min(start + self._longest, len(words)), start, -1)
            end = next((end for end in ends if tuple(words[start:end]) in self._concepts), None)
            if end:
                found.setdefault(self._concepts[tuple(words[start:end])], end - 1)
            start = end or start + 1
        return found


def concept_names(settings: ConceptSettings, detecting: DetectorSettings) -> list[str]:
    if not settings.are_listed:
        return class_names(replace(detecting, kind=settings.concepts))
    lines = [text for _, text in read_lines(Path(settings.concepts).expanduser())]
    # "id,name" is how Open Images lists its classes.
    names = list(dict.fromkeys(filter(None, (_name_in(line) for line in lines))))
    if not 2 <= len(names) <= MOST_CONCEPTS:
        raise SeesayError(
            f"{settings.concepts}: give 2 to {MOST_CONCEPTS:,} concepts, one a line; it has {len(names):,}"
        )
    return names


def photo_concepts(
    names: Sequence[str],
    examples: Sequence[Example],
    detector: Detector,
    settings: ConceptSettings,
    detecting: DetectorSettings,
) -> np.ndarray:
    """(photos, names): the confidence in each of a photo's few concepts, and 0 for the rest."""
    if not settings.are_listed:
        paths = [example.path for example in examples]
        every, found = class_confidences(replace(detecting, kind=settings.concepts), paths, detector.encoder.device)
        confidences = found[:, [every.index(name) for name in names]]
    else:
        confidences = _by_encoder(names, examples, detector)
    ranks = (-confidences).argsort(1).argsort(1)
    return confidences * (
        (ranks == 0) | ((ranks < settings.most_concepts) & (confidences >= settings.least_confidence))
    )


def _by_encoder(names: Sequence[str], examples: Sequence[Example], detector: Detector) -> np.ndarray:
    """Each region shares its probability among the names, and the whole photo counts as much as the best box.

    Like names split their share, so a confidence is measured against the photo's best, and on a gentler scale.
    """
    vectors = to_code_space(sentence_vectors(detector.encoder, [f"a photo of {name}" for name in names]))
    batches = stored_regions(detector, examples).in_batches(64)
    shares = (torch.from_numpy(photos["codes"] @ vectors.T).mul(_SHARPNESS).softmax(-1) for photos in batches)
    found = torch.cat([own[:, 0] + own[:, 1:].amax(1) for own in shares])
    return (found / found.amax(1, keepdim=True)).pow(_SOFTENING).numpy()


def _name_in(line: str) -> str:
    return line.partition(",")[2].strip('" ').lower() if line.startswith("/m/") else line.strip('",; ').lower()


def _plurals(word: str) -> list[str]:
    return [f"{word}s", f"{word}es", *[f"{word[:-1]}ies"] * word.endswith("y")]
