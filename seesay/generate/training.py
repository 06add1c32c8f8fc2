"""Training the decoder on captions, and on region phrases where the settings ask for them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seesay.align.aligner import Aligner
from seesay.data.dataset import Example
from seesay.detectors.detector import Detector
from seesay.generate.building import first_decoding, new_decoder
from seesay.generate.captioner import Captioner
from seesay.generate.consensus import consensus
from seesay.generate.decoder import Decoder
from seesay.generate.guide import Guide
from seesay.generate.loss import Text, caption_loss
from seesay.generate.region_phrases import region_phrases
from seesay.generate.settings import CaptionerSettings
from seesay.generate.views import PHOTOS_FOR_MEANS, AlignedView, EncoderView, View
from seesay.generate.vocabulary import Vocabulary
from seesay.generate.writer import Decoding
from seesay.metrics.captions import cider_per_photo
from seesay.parts import Part
from seesay.runtime.batches import in_batches
from seesay.training.job import Job, spread, words_to_keep
from seesay.training.loop import Task
from seesay.training.ranks import Share, on_first, shared_map
from seesay.training.sight import Sight

log = logging.getLogger(__name__)

_CAPTIONS_A_PHOTO = 5
_PHOTOS_ALIGNED_AT_ONCE = 128
_DEV_PHOTOS = 1500


def train_captioner(
    job: Job, detector: Detector, aligner: Aligner | None, settings: CaptionerSettings
) -> tuple[Detector, Part]:
    """The detector is a new one if its encoder was tuned. `aligner` is for settings that need one."""
    sight = Sight(job, detector, spread(job.dev, _DEV_PHOTOS), settings)
    tokenised = [[words_to_keep(caption) for caption in example.captions] for example in job.train]
    sentences = [sentence for photo in tokenised for sentence in photo]
    vocabulary = Vocabulary(sentences, settings)
    agreements = consensus(tokenised) if settings.consensus else [np.zeros(len(photo)) for photo in tokenised]
    captions = [
        [Text(0, vocabulary.number(words), float(agreement)) for words, agreement in zip(*photo, strict=True)]
        for photo in zip(tokenised, agreements, strict=True)
    ]
    phrases: list[list[Text]] = []
    if aligner and settings.snippets_a_photo:
        phrases = _phrases(job.train, sight, aligner, vocabulary, settings.labelled_phrases)

    guiding = aligner if settings.guided else None
    view, guide, view_width = _view(sight, len(job.train), guiding, vocabulary)
    known_features = guiding.word_features if guiding else None
    decoder = on_first(lambda: new_decoder(view_width, vocabulary, settings, sentences, known_features)).to(
        sight.device
    )
    shown = slice(None if decoder.reads_boxes else 1)

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        share = Share(len(rows))
        memory = decoder.remember(view(*(field[:, shown] for field in sight.batch(rows[share.own]))))
        most = min(_CAPTIONS_A_PHOTO, max(len(captions[row]) for row in rows))
        whole = [_sample(captions[row], most, random) for row in rows]
        parts = [_sample(phrases[row], settings.snippets_a_photo, random) if phrases else [] for row in rows]
        # Short and long captions apart, to pad less.
        every_group = [own[:3] for own in whole], [own[3:] for own in whole], parts
        groups = [group[share.own] for group in every_group if group[0]]
        words = sum(len(text.words) for group in groups for photo in group for text in photo)
        return share.mean(caption_loss(decoder, memory, groups, settings.smoothing), words)

    decoding = first_decoding(settings)
    quick = replace(decoding, beam=min(settings.beam, 3))

    def cider(model: Decoder, decoding: Decoding = quick) -> float:
        written = Captioner(model, view, vocabulary.words, decoding, guide).caption_photos(sight.dev)
        return float(cider_per_photo(written, [example.captions for example in sight.dev_examples]).mean())

    task = Task("captioner", decoder, len(job.train), loss, cider)
    sight.fit(task, aligner.part.fingerprint if aligner else detector.fingerprint)
    decoding, score = on_first(lambda: _best_decoding(decoding, settings, cache(partial(cider, decoder))))
    reads = guiding.part.fingerprint if guiding else sight.detector.fingerprint
    trained = job.provenance(settings, cider_d=score)
    return sight.detector, Captioner(decoder, view, vocabulary.words, decoding, guide).as_part(reads, trained)


def _phrases(
    examples: list[Example], sight: Sight, aligner: Aligner, vocabulary: Vocabulary, labelled: bool
) -> list[list[Text]]:
    log.info("Aligning the training captions with regions.")
    stored = sight.frozen.stored

    def numbered(rows: list[int]) -> list[list[Text]]:
        found = region_phrases(aligner, [examples[row] for row in rows], stored.read(rows), labelled)
        return [[Text(region, vocabulary.number(words)) for region, words in photo] for photo in found]

    batches = list(in_batches(range(len(examples)), _PHOTOS_ALIGNED_AT_ONCE))
    return [photo for batch in shared_map(numbered, batches) for photo in batch]


@torch.no_grad()
def _view(sight: Sight, photos: int, aligner: Aligner | None, vocabulary: Vocabulary) -> tuple[View, Guide | None, int]:
    """The last is the width of what the view gives."""
    rows = np.array(spread(range(photos), PHOTOS_FOR_MEANS))
    codes, boxes, scores = map(
        torch.cat, zip(*map(sight.batch, np.array_split(rows, -(-len(rows) // 32))), strict=True)
    )
    if not aligner:
        return EncoderView.fitted(codes[:, 0]), None, codes.shape[-1]
    guide = Guide(aligner.networks().aligner.to(sight.device), aligner.word_features, vocabulary.words)
    guide.learn_typical(guide.network.project_regions(codes)[0])
    view = AlignedView(guide.network)
    return view, guide, view(codes[:1], boxes[:1], scores[:1]).shape[-1]


def _best_decoding(
    decoding: Decoding, settings: CaptionerSettings, score: Callable[[Decoding], float]
) -> tuple[Decoding, float]:
    """Each choice is tried on dev in turn, from the first of each."""
    guided = {"reranking": (0.3, 0.5), "guidance": (0.03, 0.06)}
    choices: dict[str, tuple[Any, ...]] = guided if settings.guided else {"length_power": (0.5, 0.0)}
    choices |= {"consensus": (1.0, 2.0, 3.0)} if settings.consensus else {}
    decoding = replace(decoding, **{name: values[0] for name, values in choices.items()})
    for name, values in choices.items():
        decoding = max((replace(decoding, **{name: value}) for value in values), key=score)
    return decoding, score(decoding)


def _sample(texts: Sequence[Text], count: int, random: np.random.Generator) -> list[Text]:
    """Shortest first."""
    chosen = [texts[n] for n in random.permutation(len(texts))[:count]] + [Text(0, [])] * (count - len(texts))
    return sorted(chosen, key=lambda text: len(text.words))
