"""Sentences to words and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_WORD = re.compile(r"['’]s\b|[^\W_]+(?:-[^\W_]+|['’](?!s\b)[^\W_]+)*", re.IGNORECASE)
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
"""Chinese characters, as ranges for a regular expression's character class."""
_HAN_RUN = re.compile(f"[{HAN}]+")
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
_SPACE_BESIDE_HAN = re.compile(f"(?<=[{HAN}]) | (?=[{HAN}])")

ARTICLES = frozenset(
    "a an the his her its their some another 一个 一只 一名 一位 一条 一辆 一群 一对 一些".split()  # noqa: SIM905
)
LINKING_WORDS = frozenset(
    """about above across against along alongside among and around as at atop before behind below beneath beside
    between but by down during for from in inside into near next of off on onto or out outside over past that
    through to toward towards under underneath up where which while who with
    的 在 和 与 从 向 被 把""".split()  # noqa: SIM905
)
AUXILIARIES = frozenset(["is", "are", "has", "have", "being", "'s", "是", "有", "正在", "着"])
_MAY_END = frozenset(
    "above another around behind below by down her inside off out outside up 着".split()  # noqa: SIM905
)
_NEED_AN_OBJECT = frozenset(
    "wearing wears holding holds carrying carries dressed 穿 穿着 戴 戴着 骑 骑着 拿 坐在".split()  # noqa: SIM905
)
CANNOT_END = (ARTICLES | LINKING_WORDS | AUXILIARIES | _NEED_AN_OBJECT) - _MAY_END


class Word(NamedTuple):
    """`text` is lower case; `start` and `end` are offsets into the sentence as typed."""

    text: str
    start: int
    end: int


def has_chinese(text: str) -> bool:
    """Japanese shares the characters, but has kana among them."""
    return bool(_HAN_RUN.search(text)) and not _KANA.search(text)


def find_words(sentence: str) -> list[Word]:
    """A sentence with no letters or digits, such as an emoji, is one word."""
    words = _mixed_words(sentence) if has_chinese(sentence) else _spaced_words(sentence)
    return words or [Word(sentence.strip(), 0, len(sentence))]


def split_words(sentence: str) -> list[str]:
    return [word.text for word in find_words(sentence)]


def join_words(words: Sequence[str]) -> str:
    return _SPACE_BESIDE_HAN.sub("", " ".join(words).replace(" 's", "'s"))


def as_sentence(text: str) -> str:
    """With a capital and a full stop, or with the Chinese full stop."""
    if not text:
        return text
    return f"{text}。" if has_chinese(text) else f"{text[0].upper()}{text[1:]}."


def common_words(sentences: Iterable[Sequence[str]], min_count: int) -> list[str]:
    """Most frequent first."""
    counts = Counter(word for sentence in sentences for word in sentence)
    return sorted((w for w, count in counts.items() if count >= min_count), key=lambda w: (-counts[w], w))


def _spaced_words(sentence: str) -> list[Word]:
    return [Word(m[0].lower().replace("’", "'"), m.start(), m.end()) for m in _WORD.finditer(sentence)]


def _mixed_words(sentence: str) -> list[Word]:
    import rjieba  # Here, because its dictionary takes time and memory to load.

    words = _spaced_words(_HAN_RUN.sub(lambda run: " " * len(run[0]), sentence))
    for run in _HAN_RUN.finditer(sentence):
        words += [Word(text, run.start() + start, run.start() + end) for text, start, end in rjieba.tokenize(run[0])]
    return sorted(words, key=lambda word: word.start)
