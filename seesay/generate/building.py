"""A new decoder, from its settings."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional

from seesay.align.word_vectors import word_vectors
from seesay.generate.decoder import Decoder
from seesay.generate.settings import CaptionerSettings
from seesay.generate.vocabulary import SPECIAL_WORDS, Vocabulary
from seesay.generate.writer import Decoding


def new_decoder(
    region_width: int,
    vocabulary: Vocabulary,
    settings: CaptionerSettings,
    sentences: list[list[str]],
    known_features: Callable[[Sequence[str]], np.ndarray] | None = None,
) -> Decoder:
    """`known_features` gives the words' first vectors where the settings leave that open."""
    torch.manual_seed(settings.seed)
    decoder = Decoder(
        region_width,
        len(vocabulary.words),
        settings.width,
        settings.dropout,
        settings.cell,
        settings.image,
        settings.head,
        settings.word_width,
        knows_boxes=settings.snippets_a_photo > 0,
    )
    if settings.word_vectors not in ("auto", "random"):
        vectors = word_vectors(settings.word_vectors, sentences, vocabulary.plain, settings.word_width, settings.seed)
        _start_from(decoder, vectors.astype(np.float32))
    elif settings.word_vectors == "auto" and known_features:
        _start_from(decoder, known_features(vocabulary.plain))
    return decoder


def first_decoding(settings: CaptionerSettings) -> Decoding:
    """What the settings say, before anything is chosen on dev."""
    return Decoding(
        settings.beam,
        settings.max_words,
        length_power=0.5,
        consensus=float(settings.consensus),
        end_threshold=settings.end_threshold,
    )


@torch.no_grad()
def _start_from(decoder: Decoder, features: np.ndarray) -> None:
    """Rare words start beside common ones of like meaning."""
    centred = torch.from_numpy(features - features.mean(0))
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[: decoder.word_vectors.shape[1]]
    decoder.word_vectors[len(SPECIAL_WORDS) :, : len(axes)] = functional.normalize(centred @ axes.T, dim=1)
