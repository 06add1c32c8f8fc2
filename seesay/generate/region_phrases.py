"""The (region, phrase) pairs that the aligner infers from captions, which teach the decoder to caption boxes."""

from collections.abc import Sequence
from itertools import takewhile

from seesay.align.aligner import Aligner
from seesay.align.grounding import sentence_logits
from seesay.align.snippets import cut_into_spans
from seesay.data.dataset import Example
from seesay.data.words import ARTICLES, AUXILIARIES, LINKING_WORDS, split_words
from seesay.detectors.regions import Regions

_LEAST_SCORE = 0.25
_MOST_WORDS = 7
_NOT_A_START = LINKING_WORDS | AUXILIARIES


def infer_region_phrases(
    aligner: Aligner, examples: Sequence[Example], photos: Regions
) -> list[list[tuple[int, list[str]]]]:
    """For each photo, its pairs of region number and words."""
    pairs: list[list[tuple[int, list[str]]]] = [[] for _ in examples]
    captions = [example.captions for example in examples]
    for row, query, logits in sentence_logits(aligner, captions, photos, use_encoder=False):
        (spans,) = cut_into_spans(query.text, query.words, logits, aligner.beta)
        # A region's later snippets are about what it does ("is running"), and name nothing.
        first_spans = {span.region: span for span in reversed(spans)}
        for span in first_spans.values():
            words = as_phrase(split_words(query.text[span.start : span.end]))
            if span.region and span.score >= _LEAST_SCORE and 0 < len(words) <= _MOST_WORDS:
                pairs[row].append((span.region, words))
    return pairs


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
