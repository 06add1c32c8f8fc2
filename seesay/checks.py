"""Checking a request before any work is done for it."""

import logging
import math
from collections.abc import Sequence
from typing import Any, TypedDict

from seesay.align.scoring import SCORES
from seesay.errors import UsageError

log = logging.getLogger(__name__)

MAX_SENTENCE_CHARACTERS = 10_000
MAX_BEAM = 100
_TEMPERATURE = 0.8


class Wording(TypedDict, total=False):
    """How a photo's caption is chosen. None leaves the default."""

    beam: int | None
    n_best: int | None
    sample: bool
    temperature: float | None
    seed: int | None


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


def checked_wording(wording: Wording) -> dict[str, Any]:
    """The changes that it makes to the model's own way of decoding."""
    if unknown := wording.keys() - Wording.__annotations__.keys():
        raise UsageError(f"unknown option {min(unknown)!r}; choose from {', '.join(Wording.__annotations__)}")
    given: dict[str, Any] = {name: value for name, value in wording.items() if value is not None}
    for name in given.keys() & {"beam", "n_best"}:
        if not 1 <= given[name] <= MAX_BEAM:
            raise UsageError(f"{name.replace('_', '-')} must be from 1 to {MAX_BEAM}")
    if not given.pop("sample", False):
        if stray := given.keys() & {"temperature", "seed"}:
            raise UsageError(f"{min(stray)} is for sampling; add --sample")
    elif "beam" in given:
        raise UsageError("sampling has no beam; ask for more draws with --n-best")
    elif not 0 < given.setdefault("temperature", _TEMPERATURE) < math.inf:
        raise UsageError("temperature must be a number above 0")
    elif not 0 <= given.get("seed", 0) < 2**63:
        raise UsageError("seed must be a whole number, 0 or more and below 2**63")
    return given
