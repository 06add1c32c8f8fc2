"""Which box each word of a training sentence should point at, from whatever the data set labels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seesay.data.dataset import Box, Example, Phrase
from seesay.data.words import ARTICLES, LINKING_WORDS, Word, find_words

_WHOLE_PHOTO: Box = (0, 0, 1, 1)
_GUESSED = 0.3
_MOST_WORDS = 40


class LinkedSentence(NamedTuple):
    words: list[str]
    boxes: np.ndarray
    """(words, 4)"""
    weights: np.ndarray
    """(words,): 1 inside a labelled phrase, less where the box is a guess, 0 where there is none."""


def linked_sentences(example: Example) -> list[LinkedSentence]:
    """Each distinct sentence about the photo, with phrase boxes or else the boxes of the objects it names."""
    sentences = [link_words(caption, named_objects(example, caption), False) for caption in example.captions]
    sentences += [link_words(grounded.text, grounded.phrases, True) for grounded in example.grounded]
    return list({tuple(sentence.words): sentence for sentence in sentences}.values())


def link_words(sentence: str, phrases: Sequence[Phrase], all_phrases_labelled: bool) -> LinkedSentence:
    words = find_words(sentence)[:_MOST_WORDS]
    boxes, weights = np.zeros((len(words), 4), np.float32), np.zeros(len(words), np.float32)
    for phrase in phrases:
        inside = [phrase.start <= word.start < phrase.end for word in words]
        boxes[inside], weights[inside] = phrase.box, 1
    if all_phrases_labelled and weights.any():
        _link_the_rest(words, boxes, weights)
    return LinkedSentence([word.text for word in words], boxes, weights)


def _link_the_rest(words: Sequence[Word], boxes: np.ndarray, weights: np.ndarray) -> None:
    """Teach snippets to read as phrases: "a dog runs | through the grass | on a sunny day".

    Verbs go with the subject, linking words with the phrase after them, and a phrase with no box to the photo.
    """
    labelled = weights > 0
    subject, in_a_phrase = boxes[labelled.argmax()].copy(), False
    for at, word in enumerate(words):
        in_a_phrase = not labelled[at] and (in_a_phrase or word.text in LINKING_WORDS | ARTICLES)
        if not labelled[at]:
            boxes[at], weights[at] = _WHOLE_PHOTO if in_a_phrase else subject, _GUESSED
    for at in range(len(words) - 2, -1, -1):
        if not labelled[at] and words[at].text in LINKING_WORDS | ARTICLES:
            boxes[at] = boxes[at + 1]


def named_objects(example: Example, caption: str) -> list[Phrase]:
    by_label = defaultdict(list)
    for labelled in example.boxes:
        if labelled.label and labelled.label in caption.lower():
            by_label[labelled.label].append(labelled.box)
    phrases = []
    for label, boxes in by_label.items():
        for match in re.finditer(rf"\b(?:(?:an?|the|two) )?{re.escape(label)}(e?s)?\b", caption, re.IGNORECASE):
            if match[1] or len(boxes) == 1:
                left, top, right, bottom = zip(*boxes, strict=True)
                phrases.append(Phrase(*match.span(), (min(left), min(top), max(right), max(bottom))))
    return phrases
