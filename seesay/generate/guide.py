"""The aligner as the decoder's guide. Left alone, the decoder prefers common sentences to what is in the photo."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.losses import against_own_photo
from seesay.align.network import AlignerNetwork
from seesay.align.packing import Packing
from seesay.align.word_vectors import WordFeatures
from seesay.generate.beam import UNKNOWN

_FRAME = "a", "in"
"""A word is read between these two, to weigh it as it would be in a sentence."""


class Guide:
    """`regions` are joint vectors (photos, regions, width). A focus of 0 takes each word's best region."""

    @torch.no_grad()
    def __init__(self, network: AlignerNetwork, features: WordFeatures, words: Sequence[str]) -> None:
        self.network = network
        table = torch.from_numpy(features([*words, *_FRAME])).to(network.word_mean.device)
        self._alone, self._embedded = network.embed_words(table)
        framed = torch.tensor([[-2, number, -1] for number in range(len(words))], device=table.device)
        self._vectors = network.read_words(self._alone[framed], self._embedded[framed]).joint[:, 1].contiguous()
        self._vectors[: UNKNOWN + 1] = 0
        self.typical = table.new_zeros(2, len(words))
        """Each word's mean evidence in training photos, and in their boxes."""

    def evidence(self, regions: Tensor, focus: Sequence[int]) -> Tensor:
        """(photos * foci, words): how much more than usual each word is seen there."""
        columns = [
            regions[:, at] @ self._vectors.T - self.typical[1] if at else self._best(regions) - self.typical[0]
            for at in focus
        ]
        return torch.stack(columns, 1).flatten(0, 1)

    def learn_typical(self, regions: Tensor) -> None:
        self.typical = torch.stack([self._best(regions).mean(0), regions[:, 1:].mean((0, 1)) @ self._vectors.T])

    def alignment(self, regions: Tensor, photos: Sequence[int], texts: Sequence[Sequence[int]]) -> list[float]:
        """The alignment score of each text with its own photo."""
        device, lengths = regions.device, np.array([len(text) for text in texts])
        packing = Packing.of(np.cumsum(lengths) - lengths, lengths, device)
        numbers = torch.tensor([number for text in texts for number in text], device=device)[packing.places]
        words = self.network.read_sentences(self._alone[numbers], self._embedded[numbers], packing).joint
        photo_of_word = torch.tensor(photos, device=device)[packing.sentence_of_word]
        best = against_own_photo(words, photo_of_word, regions).amax(1)
        return best.new_zeros(len(texts)).index_add(0, packing.sentence_of_word, best).tolist()

    def _best(self, regions: Tensor) -> Tensor:
        return functional.linear(regions, self._vectors).amax(1)
