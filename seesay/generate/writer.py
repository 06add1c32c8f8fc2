"""From a decoder's memory of some photos to their texts' word numbers, under the rules that every caption keeps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from seesay.data.words import ARTICLES, AUXILIARIES, CANNOT_END, LINKING_WORDS
from seesay.generate.beam import END, Written, beam_search, sample
from seesay.generate.decoder import Decoder, Memory
from seesay.generate.vocabulary import SPECIAL_WORDS

_REPETITION_PENALTY = 2.5
"""Against "flowers and flowers". It leaves room for "a black dog and a white dog"."""
_MAY_RECUR = ARTICLES | AUXILIARIES | LINKING_WORDS | {*SPECIAL_WORDS}


@dataclass(frozen=True)
class Decoding:
    """Chosen in training, but for the last three, which a request may set along with `beam`."""

    beam: int
    max_words: int
    length_power: float = 0.0
    consensus: float = 0.0
    guidance: float = 0.0
    """The weight of the aligner's evidence for each word, the first time that it is written."""
    reranking: float = 0.0
    """The weight of the alignment score in choosing among the finished beams."""
    end_threshold: float = 0.0
    n_best: int = 1
    temperature: float | None = None
    """Sample at this temperature, in place of beam search."""
    seed: int | None = None

    @property
    def width(self) -> int:
        """How many candidates each text has."""
        return self.n_best if self.temperature else max(self.beam, self.n_best)


class Writer:
    def __init__(self, decoder: Decoder, words: Sequence[str]) -> None:
        self.decoder, self.device = decoder, decoder.word_bias.device
        self._cannot_end = torch.tensor([word in CANNOT_END for word in words], device=self.device)
        penalties = [-_REPETITION_PENALTY * (word not in _MAY_RECUR) for word in words]
        self._if_said_again = torch.tensor(penalties, device=self.device)

    def write(
        self,
        memory: Memory,
        focus: Sequence[int],
        decoding: Decoding,
        bonus: Tensor | None = None,
        random: torch.Generator | None = None,
    ) -> list[list[Written]]:
        """The candidates for each focus of each photo. `bonus` (texts, words) is paid for a word's first use."""
        decoder, width, texts = self.decoder, decoding.width, len(memory.focus) * len(focus)
        foci = torch.tensor(focus, device=self.device).repeat_interleave(width).expand(len(memory.focus), -1)
        shown, state = decoder.begin(memory, foci, torch.tensor(decoding.consensus, device=self.device))
        bonuses = shown.new_zeros(texts, len(self._cannot_end)) if bonus is None else bonus

        def step(words: Tensor, parents: Tensor, live: Tensor) -> Tensor:
            nonlocal state
            context, state = decoder.advance(memory, shown, words[:, -1:], state[:, parents])
            said, chances = words[live], decoder.logits(context[live, 0]).log_softmax(-1)
            if decoding.end_threshold:
                self._end_by_threshold(chances, said[:, -1], decoding.end_threshold)
            return chances.add_(bonuses[live // width].scatter_(1, said, self._if_said_again[said]))

        task = step, texts, width, decoding.max_words, self._cannot_end
        if decoding.temperature:
            return sample(*task, decoding.temperature, random)
        return beam_search(*task, decoding.length_power)

    def _end_by_threshold(self, chances: Tensor, last: Tensor, threshold: float) -> None:
        ends = (chances[:, END] > math.log(threshold)) & ~self._cannot_end[last] & (last != END)
        is_end = torch.arange(chances.shape[1], device=self.device) == END
        chances.masked_fill_(ends[:, None] != is_end, -torch.inf)
