"""BLEU, ROUGE-L and CIDEr-D as the COCO caption toolkit computes them, without its need for Java."""

import re
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from seesay.data.words import has_chinese, join_words, split_words
from seesay.errors import SeesayError

_CLITIC = r"(?:n't|'(?:s|m|d|re|ve|ll))(?!\w)"
_WORD_PART = rf"(?:(?!{_CLITIC})\w)+"
_TOKEN = re.compile(
    rf"""
    -[lr][rsc]b-                                            # a bracket that is already spelled out
    | (?:[a-z](?:\.[a-z])+|mrs?|ms|dr|st|jr|mt|ave|rd|blvd|etc|vs|inc)\.(?!\w)  # abbreviations
    | (?<=\w){_CLITIC} | (?<!\S){_CLITIC} | 'n'
    | {_WORD_PART}(?:(?:[-/]|(?!{_CLITIC})'|(?<=\d)[.,:](?=\d)){_WORD_PART})*
    | [^\w\s.,:;?!'"`\-–—…“”‘。，、；：？！]                 # symbols stay; punctuation does not
    """,
    re.VERBOSE,
)
_FUSED_WORDS = re.compile(r"\b(can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b))")
# The toolkit means to drop brackets, but compares their lower-cased names with an upper-case list.
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}

_TextsByPhoto = dict[int, list[str]]


def tokenize_for_metrics(text: str) -> str:
    """Lower-case words joined by spaces, as the toolkit's Penn Treebank tokeniser would give them.

    Chinese is segmented and loses its punctuation. Its own spaces go first, so that it is cut alike with or without.
    """
    if has_chinese(text):
        return " ".join(split_words(join_words(text.split())))
    text = _FUSED_WORDS.sub(r"\1 ", text.lower().replace("’", "'"))
    return " ".join(_BRACKETS.get(token, token) for token in _TOKEN.findall(text))


def score_captions(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Corpus scores, times 100, of one raw candidate a photo against that photo's raw references."""
    return scores_and_ciders(candidates, references)[0]


def scores_and_ciders(
    candidates: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[dict[str, float], np.ndarray]:
    """What `score_captions` and `cider_per_photo` give, in one pass."""
    truths, guesses = tokenized(candidates, references)
    ciders = _cider(truths, guesses)
    bleu, _ = Bleu(4).compute_score(truths, guesses, verbose=0)
    rouge, _ = Rouge().compute_score(truths, guesses)
    return {
        **{f"bleu_{order}": 100 * float(score) for order, score in enumerate(bleu, 1)},
        "rouge_l": 100 * float(rouge),
        "cider_d": float(ciders.mean()),
    }, ciders


def cider_per_photo(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """CIDEr-D times 100, shape (photos,). Words are weighted over all photos, so a lone one scores 0."""
    return _cider(*tokenized(candidates, references))


def _cider(truths: _TextsByPhoto, guesses: _TextsByPhoto) -> np.ndarray:
    return 100 * Cider().compute_score(truths, guesses)[1]


def tokenized(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[_TextsByPhoto, _TextsByPhoto]:
    if len(candidates) != len(references):
        raise SeesayError(f"{len(candidates)} captions to score, but references for {len(references)} photos")
    if not len(candidates):
        raise SeesayError("there are no captions to score")
    truths = {photo: [*filter(None, map(tokenize_for_metrics, texts))] for photo, texts in enumerate(references)}
    for photo, texts in truths.items():
        if not texts:
            raise SeesayError(f"photo {photo + 1} of {len(truths)} has no reference caption with a word in it")
    return truths, {photo: [tokenize_for_metrics(text)] for photo, text in enumerate(candidates)}
