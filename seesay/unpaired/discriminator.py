"""The discriminator: an LSTM that judges each beginning of a sentence, and guesses the photo behind the whole."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Sentences(NamedTuple):
    """Both (sentences, steps). `present` is true up to and with the end token."""

    words: Tensor
    present: Tensor

    @classmethod
    def of(cls, numbered: Sequence[Sequence[int]], device: str | torch.device) -> "Sentences":
        steps = max(map(len, numbered))
        words = torch.tensor([[*own, *[-1] * (steps - len(own))] for own in numbered], device=device)
        return cls(words.clamp_min(0), words >= 0)


class Verdict(NamedTuple):
    realness: Tensor
    """(sentences, steps): the logit of q_t, the probability that the first t words are real."""
    photo: Tensor
    """(sentences, width): z', a unit vector."""


class Discriminator(nn.Module):
    def __init__(self, word_vectors: Tensor, width: int) -> None:
        """Its words start as these, and z' is as wide as they are."""
        super().__init__()
        self.word_vectors = nn.Parameter(word_vectors.detach().clone())
        self.rnn = nn.LSTM(word_vectors.shape[1], width, batch_first=True)
        self.judge = nn.Linear(width, 1)
        self.to_photo = nn.Linear(width, word_vectors.shape[1])

    def forward(self, sentences: Sentences) -> Verdict:
        embedded = functional.embedding(sentences.words, self.word_vectors) * self.word_vectors.shape[1] ** 0.5
        states = self.rnn(embedded)[0]
        last = states[torch.arange(len(states)), sentences.present.sum(1) - 1]
        return Verdict(self.judge(states)[..., 0], functional.normalize(self.to_photo(last)))


def adversarial_loss(realness: Tensor, present: Tensor, real: bool) -> Tensor:
    """Cross-entropy, as a mean over each sentence's words and then over the sentences."""
    losses = functional.softplus(-realness if real else realness)
    return ((losses * present).sum(1) / present.sum(1)).mean()
