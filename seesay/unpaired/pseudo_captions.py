"""The concepts-to-sentence model: it learns from the corpus alone, and turns a photo's concepts into a caption."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from seesay.generate.beam import END
from seesay.generate.decoder import Decoder
from seesay.generate.writer import Decoding, Writer
from seesay.runtime.batches import in_slices

_SETS_A_BATCH = 128
_CONCEPTS_ADDED = 0.3


def concept_features(
    mentions: Sequence[Mapping[int, int]], seen: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """(sentences, concepts): 1 for those named. Detectors find more than a sentence says, so some sentences are
    also given the concepts of a photo (a row of `seen`) that shares one with them."""
    features = np.zeros((len(mentions), seen.shape[1]), np.float32)
    for row, found in enumerate(mentions):
        features[row, list(found)] = 1
        if random.random() < _CONCEPTS_ADDED and len(alike := np.flatnonzero(seen[:, random.choice(list(found))])):
            features[row, seen[random.choice(alike)] > 0] = 1
    return features


def as_input(features: np.ndarray, device: str | torch.device) -> Tensor:
    return torch.tensor(features, device=device).float()[:, None] * features.shape[1] ** 0.5


@torch.inference_mode()
def pseudo_captions(
    writer: Decoder, words: Sequence[str], seen: np.ndarray, decoding: Decoding
) -> list[list[list[int]]]:
    """Up to `decoding.n_best` for each photo. Photos with the same concepts are written once."""
    sets, set_of_photo = np.unique(seen > 0, axis=0, return_inverse=True)
    writing, written = Writer(writer, words), []
    for batch in in_slices(sets, _SETS_A_BATCH):
        found = writing.write(writer.remember(as_input(batch, writing.device)), [0], decoding)
        written += [[[*beam.words, END] for beam in beams[: decoding.n_best]] for beams in found]
    return [written[at] for at in set_of_photo.ravel()]
