"""Training one decoder on captions and on the region phrases that the aligner infers from them."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.aligner import Aligner
from seesay.data.words import common_words, split_words
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.detectors.tensors import RegionTensors
from seesay.generate.beam import END, UNKNOWN
from seesay.generate.captioner import SPECIAL_WORDS, Captioner, Decoding
from seesay.generate.consensus import consensus
from seesay.generate.decoder import Decoder, region_features
from seesay.generate.guide import Guide
from seesay.generate.loss import Text, caption_loss
from seesay.generate.region_phrases import region_phrases
from seesay.generate.settings import CaptionerSettings
from seesay.metrics.captions import cider_per_photo
from seesay.parts import Part
from seesay.runtime.device import torch_device
from seesay.training.job import Job, spread
from seesay.training.loop import Task, fit

log = logging.getLogger(__name__)

_CAPTIONS_A_PHOTO = 5
_DEV_PHOTOS = 1500
_CHOICES: dict[str, tuple[Any, ...]] = {"reranking": (0.3, 0.5), "guidance": (0.03, 0.06), "consensus": (1.0, 2.0, 3.0)}
"""Tried in turn, from the first of each."""


def train_captioner(job: Job, detector: Detector, aligner: Aligner, settings: CaptionerSettings) -> Part:
    device = torch_device(detector.encoder.device)
    photos = cached_regions(detector, job.train)
    tokenised = [[split_words(caption) for caption in example.captions] for example in job.train]
    sentences = [sentence for photo in tokenised for sentence in photo]
    vocabulary = common_words(sentences, settings.min_count)
    if len(vocabulary) < 50:
        vocabulary = common_words(sentences, 1)
    numbers = {word: number for number, word in enumerate(SPECIAL_WORDS + vocabulary)}

    def as_text(region: int, words: list[str], agreement: float = 0.0) -> Text:
        numbered = [*(numbers.get(word, UNKNOWN) for word in words), END]
        return Text(region, numbered[: settings.max_words + 1], agreement)

    log.info("Aligning the training captions with regions.")
    captions = [
        [as_text(0, *pair) for pair in zip(photo, agreements.tolist(), strict=True)]
        for photo, agreements in zip(tokenised, consensus(tokenised), strict=True)
    ]
    phrases = [[as_text(*pair) for pair in photo] for photo in region_phrases(aligner, job.train, photos)]
    regions, projection = RegionTensors(photos, device), aligner.networks().aligner.to(device)
    shape: dict[str, Any] = {
        "region_width": region_features(projection, *regions.batch(slice(1))).shape[-1],
        "words": len(numbers),
        "width": settings.width,
        "dropout": settings.dropout,
    }
    torch.manual_seed(settings.seed)
    decoder = Decoder(**shape)
    _start_from_word_features(decoder, aligner.word_features(vocabulary))
    decoder.to(device)

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        memory = decoder.remember(region_features(projection, *regions.batch(rows)))
        whole = [_sample(captions[row], _CAPTIONS_A_PHOTO, random) for row in rows]
        parts = [_sample(phrases[row], settings.snippets_a_photo, random) for row in rows]
        # Short and long captions apart, to pad less.
        return caption_loss(decoder, memory, [[own[:3] for own in whole], [own[3:] for own in whole], parts])

    dev = spread(job.dev, _DEV_PHOTOS)
    dev_photos = cached_regions(detector, dev)
    guide = Guide(projection, aligner.word_features, list(numbers))
    with torch.no_grad():
        guide.learn_typical(projection.project_regions(regions.batch(np.array(spread(range(len(photos)), 300)))[0])[0])
    unguided = Decoding(min(settings.beam, 3), settings.max_words, length_power=0.5, consensus=1.0)

    def cider(model: Decoder, decoding: Decoding = unguided) -> float:
        written = Captioner(model, guide, list(numbers), decoding).caption_photos(dev_photos)
        return float(cider_per_photo(written, [example.captions for example in dev]).mean())

    task = Task("captioner", decoder, len(photos), loss, cider)
    fit(task, settings, job.checkpoint("captioner", aligner.part.fingerprint, settings))
    score = cache(partial(cider, decoder))
    decoding = replace(unguided, beam=settings.beam, **{name: values[0] for name, values in _CHOICES.items()})
    for name, values in _CHOICES.items():
        decoding = max((replace(decoding, **{name: value}) for value in values), key=score)
    config = {"network": shape, "decoding": asdict(decoding), "vocabulary": " ".join(vocabulary)}
    arrays = {"typical_evidence": guide.typical.cpu().numpy()}
    trained = job.provenance(settings, cider_d=score(decoding))
    return Part.create("captioner", aligner.part.fingerprint, config, trained, decoder, arrays)


def _sample(texts: Sequence[Text], count: int, random: np.random.Generator) -> list[Text]:
    """Shortest first."""
    chosen = [texts[n] for n in random.permutation(len(texts))[:count]] + [Text(0, [])] * (count - len(texts))
    return sorted(chosen, key=lambda text: len(text.words))


@torch.no_grad()
def _start_from_word_features(decoder: Decoder, features: np.ndarray) -> None:
    """Rare words start beside common ones of like meaning."""
    centred = torch.from_numpy(features - features.mean(0))
    axes = torch.linalg.svd(centred, full_matrices=False).Vh[: decoder.word_vectors.shape[1]]
    decoder.word_vectors[len(SPECIAL_WORDS) :, : len(axes)] = functional.normalize(centred @ axes.T, dim=1)
