"""Teaching a decoder to write given sentences from given vectors, which every start without pairs comes down to."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from seesay.generate.decoder import Decoder
from seesay.generate.loss import Text, caption_loss
from seesay.training.loop import Task


def writing_task(
    name: str,
    decoder: Decoder,
    sentences: Sequence[list[int]],
    features: Callable[[np.ndarray, np.random.Generator], Tensor],
    batch_size: int,
    smoothing: float,
) -> Task:
    """`features` gives (sentences, 1, width) for the sentences with these numbers. The last epoch is kept."""
    lengths = np.array([len(sentence) for sentence in sentences])

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        texts = [[Text(0, sentences[row])] for row in rows]
        return caption_loss(decoder, decoder.remember(features(rows, random)), [texts], smoothing)

    def like_lengths_together(random: np.random.Generator) -> np.ndarray:
        rough = np.argsort(lengths + random.uniform(0, 3, len(lengths)))
        batches = np.array_split(rough, -(-len(rough) // batch_size))
        return np.concatenate([batches[at] for at in random.permutation(len(batches))])

    return Task(name, decoder, len(sentences), loss, order=like_lengths_together)
