"""Checking a request before any work is done for it."""

import logging
import math
from collections.abc import Sequence

from seesay.align.scoring import SCORES
from seesay.errors import UsageError

log = logging.getLogger(__name__)

MAX_SENTENCE_CHARACTERS = 10_000


def cut_to_limit(sentence: str, kind: str) -> str:
    if len(sentence) <= MAX_SENTENCE_CHARACTERS:
        return sentence
    log.warning("The %s %r... is cut to its first %d characters.", kind, sentence[:20], MAX_SENTENCE_CHARACTERS)
    return sentence[:MAX_SENTENCE_CHARACTERS]


def is_blank(sentence: str) -> bool:
    return not sentence[:MAX_SENTENCE_CHARACTERS].strip()


def check_sentences(sentences: Sequence[str], kind: str, may_be_blank: bool = False) -> None:
    if isinstance(sentences, str):
        raise UsageError(f"give a list with a string for each {kind}, not one string")
    if not may_be_blank and any(map(is_blank, sentences)):
        raise UsageError(f"the {kind} is empty")


def check_ranking(k: int, score: str) -> None:
    if k < 1:
        raise UsageError("k must be at least 1")
    if score not in SCORES:
        raise UsageError(f"unknown score {score!r}; choose from {', '.join(SCORES)}")


def check_terms(
    queries: Sequence[str], like: object, box: Sequence[float] | None, plus: Sequence[str], minus: Sequence[str]
) -> None:
    check_sentences(plus, "text to add")
    check_sentences(minus, "text to subtract")
    check_sentences(queries, "query", may_be_blank=like is not None or bool(plus))
    check_box(box)
    if box is not None and like is None:
        raise UsageError("a box needs an example photo to be in; give one with --like")


def check_box(box: Sequence[float] | None) -> None:
    if box is not None and not (len(box) == 4 and all(map(math.isfinite, box)) and box[0] < box[2] and box[1] < box[3]):
        raise UsageError("a box is X1,Y1,X2,Y2 in pixels, with X1 less than X2 and Y1 less than Y2")


def check_beta(beta: float | None) -> None:
    if beta is not None and not 0 <= beta < math.inf:
        raise UsageError("beta must be a number, 0 or more")
