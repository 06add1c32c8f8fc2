"""The generator against the discriminator: the losses of the discriminator's start, and of the joint training."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay.generate.decoder import Decoder, Memory
from seesay.generate.loss import Text, caption_loss
from seesay.unpaired import rewards
from seesay.unpaired.concepts import Lexicon
from seesay.unpaired.discriminator import Discriminator, Sentences, adversarial_loss
from seesay.unpaired.policy import roll_out, self_critical_loss
from seesay.unpaired.settings import JointSettings

_WORDS_DROPPED, _FARTHEST_MOVE = 0.1, 3


class Game:
    def __init__(
        self,
        generator: Decoder,
        discriminator: Discriminator,
        see: Callable[[np.ndarray], Tensor],
        corpus: Sequence[list[int]],
        words: Sequence[str],
        lexicon: Lexicon,
        confidences: np.ndarray,
    ) -> None:
        """`see` gives the generator's view of the photos with these numbers, and `confidences` has their concepts."""
        self.players = nn.ModuleDict({"generator": generator, "discriminator": discriminator})
        self.readings: dict[str, float] = {}
        self._generator, self._discriminator, self._see = generator, discriminator, see
        self._corpus, self._words, self._lexicon, self._confidences = corpus, words, lexicon, confidences
        self._max_words, self._device = max(map(len, corpus)) - 1, generator.word_bias.device

    def discriminator_loss(self, rows: np.ndarray, random: np.random.Generator) -> Tensor:
        with torch.no_grad():
            memory = self._remember(rows)
        never_greedy = torch.zeros(len(rows), 1, dtype=torch.bool, device=self._device)
        drawn = roll_out(self._generator, memory, never_greedy, self._max_words)
        return self._judging_loss(drawn, self._real(len(rows), random), _unit(memory), distance_weight=1.0)

    def joint_losses(self, rows: np.ndarray, random: np.random.Generator, settings: JointSettings) -> Iterator[Tensor]:
        """The generator's, then the discriminator's."""
        memory, real = self._remember(rows), self._real(len(rows), random)
        photos = _unit(memory)

        def returns(captions: Sentences) -> Tensor:
            return self._returns(captions, rows.repeat(2), photos.repeat_interleave(2, 0), settings)

        loss, drawn = self_critical_loss(self._generator, memory, returns, self._max_words)
        if settings.sentence_reconstruction:
            loss = loss + settings.sentence_reconstruction * self.reconstruction_loss(real, random)
        yield loss
        yield self._judging_loss(drawn, real, photos, settings.image_reconstruction)

    def reconstruction_loss(self, sentences: Sequence[list[int]], random: np.random.Generator) -> Tensor:
        """The generator rebuilds each sentence from the z' that the discriminator gives a noised copy."""
        with torch.no_grad():
            guessed = self._discriminator(Sentences.of([noised(own, random) for own in sentences], self._device)).photo
        memory = Memory(guessed[:, None] * guessed.shape[-1] ** 0.5)
        return caption_loss(self._generator, memory, [[[Text(0, own)] for own in sentences]], smoothing=0.0)

    def _returns(self, captions: Sentences, rows: np.ndarray, photos: Tensor, settings: JointSettings) -> Tensor:
        verdict = self._discriminator(captions)
        mentions = [self._lexicon.mentions([self._words[n] for n in own]) for own in captions.words.tolist()]
        adversarial = rewards.adversarial_reward(verdict.realness)
        concept = rewards.concept_reward(mentions, self._confidences[rows], captions.words.shape[1]).to(self._device)
        distances = rewards.photo_distance(photos, verdict.photo)
        self.readings.update(
            adversarial_reward=adversarial[captions.present].mean().item(),
            concept_reward=concept.sum(1).mean().item(),
            photo_distance=distances.mean().item(),
        )
        earned = settings.adversarial * adversarial + settings.concept * concept
        return rewards.returns(earned, captions.present, settings.discount, settings.image_reconstruction * distances)

    def _judging_loss(
        self, drawn: Sentences, real: Sequence[list[int]], photos: Tensor, distance_weight: float
    ) -> Tensor:
        written = Sentences.of(real, self._device)
        of_drawn, of_written = self._discriminator(drawn), self._discriminator(written)
        return (
            adversarial_loss(of_written.realness, written.present, real=True)
            + adversarial_loss(of_drawn.realness, drawn.present, real=False)
            + distance_weight * rewards.photo_distance(photos, of_drawn.photo).mean()
        )

    def _remember(self, rows: np.ndarray) -> Memory:
        # With dropout, the captions would be drawn from one network and reinforced in another.
        self._generator.dropout.eval()
        return self._generator.remember(self._see(rows))

    def _real(self, count: int, random: np.random.Generator) -> list[list[int]]:
        return [self._corpus[row] for row in random.integers(len(self._corpus), size=count)]


def noised(sentence: list[int], random: np.random.Generator) -> list[int]:
    """With some words dropped and the rest moved a little. The last, the end token, stays."""
    kept = [word for word in sentence[:-1] if random.random() >= _WORDS_DROPPED]
    order = np.argsort(np.arange(len(kept)) + random.uniform(0, _FARTHEST_MOVE + 1, len(kept)))
    return [*(kept[at] for at in order), sentence[-1]]


def _unit(memory: Memory) -> Tensor:
    """z"""
    return functional.normalize(memory.focus[:, 0].detach())
