"""Sentences to words and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_WORD = re.compile(r"['’]s\b|[^\W_]+(?:-[^\W_]+|['’](?!s\b)[^\W_]+)*", re.IGNORECASE)

ARTICLES = frozenset(["a", "an", "the", "his", "her", "its", "their", "some", "another"])
LINKING_WORDS = frozenset(
    """about above across against along alongside among and around as at atop before behind below beneath beside
    between but by down during for from in inside into near next of off on onto or out outside over past that
    through to toward towards under underneath up where which while who with""".split()  # noqa: SIM905
)
AUXILIARIES = frozenset(["is", "are", "has", "have", "being", "'s"])
_MAY_END = frozenset(
    ["above", "another", "around", "behind", "below", "by", "down", "her", "inside", "off", "out", "outside", "up"]
)
_NEED_AN_OBJECT = frozenset(["wearing", "wears", "holding", "holds", "carrying", "carries", "dressed"])
CANNOT_END = (ARTICLES | LINKING_WORDS | AUXILIARIES | _NEED_AN_OBJECT) - _MAY_END


class Word(NamedTuple):
    """`text` is lower case; `start` and `end` are offsets into the sentence as typed."""

    text: str
    start: int
    end: int


def find_words(sentence: str) -> list[Word]:
    """A sentence with no letters or digits, such as an emoji, is one word."""
    words = [Word(m[0].lower().replace("’", "'"), m.start(), m.end()) for m in _WORD.finditer(sentence)]
    return words or [Word(sentence.strip(), 0, len(sentence))]


def split_words(sentence: str) -> list[str]:
    return [word.text for word in find_words(sentence)]


def join_words(words: Sequence[str]) -> str:
    return " ".join(words).replace(" 's", "'s")


def common_words(sentences: Iterable[Sequence[str]], min_count: int) -> list[str]:
    """Most frequent first."""
    counts = Counter(word for sentence in sentences for word in sentence)
    return sorted((w for w, count in counts.items() if count >= min_count), key=lambda w: (-counts[w], w))
