"""The words that a decoder can write, and their numbers."""

from collections.abc import Sequence

from seesay.data.words import common_words
from seesay.generate.beam import END, UNKNOWN
from seesay.generate.settings import CaptionerSettings

SPECIAL_WORDS = ["<end>", "<unknown>"]
_FEWEST_WORDS = 50


class Vocabulary:
    def __init__(self, sentences: Sequence[Sequence[str]], settings: CaptionerSettings) -> None:
        common = common_words(sentences, settings.min_count)
        if len(common) < _FEWEST_WORDS:
            common = common_words(sentences, 1)
        self.plain = [word for word in common if len(word) <= settings.longest_word][: settings.most_words]
        self.words = SPECIAL_WORDS + self.plain
        self._numbers, self._settings = {word: number for number, word in enumerate(self.words)}, settings

    def number(self, words: Sequence[str]) -> list[int]:
        """Over-long words are dropped. END comes last, unless the text had to be cut."""
        kept = (self._numbers.get(word, UNKNOWN) for word in words if len(word) <= self._settings.longest_word)
        return [*kept, END][: self._settings.max_words + 1]
