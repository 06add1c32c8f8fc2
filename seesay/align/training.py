"""Training the aligner on cached regions."""

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seesay.align.losses import alignment_scores
from seesay.align.network import AlignerNetwork
from seesay.align.pairs import Pairs, aligner_loss
from seesay.align.tuning import tuned
from seesay.align.word_vectors import WordFeatures, train_word2vec
from seesay.data.words import common_words, split_words
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.parts import Part
from seesay.runtime.device import torch_device
from seesay.training.job import Job
from seesay.training.loop import Task, fit
from seesay.training.settings import AlignerSettings

log = logging.getLogger(__name__)

_DEV_PHOTOS = 1000


def train_aligner(job: Job, detector: Detector, settings: AlignerSettings) -> Part:
    features, familiar = _word_features(job, detector, settings)
    device = torch_device(detector.encoder.device)
    train, dev = (
        Pairs(examples, cached_regions(detector, examples), features, device)
        for examples in (job.train, job.dev[:_DEV_PHOTOS])
    )
    shape: dict[str, Any] = {
        "word_width": train.features.shape[1],
        "region_width": detector.encoder.width,
        "width": settings.width,
        "joint_width": settings.joint_width,
        "dropout": settings.dropout,
    }
    torch.manual_seed(settings.seed)
    network = AlignerNetwork(**shape).to(device)
    sample = train.regions.batch(np.linspace(0, len(job.train) - 1, 1000).astype(int))[0].flatten(0, 1)
    network.region_mean, network.region_scale = sample.mean(0), 1 / (sample - sample.mean(0)).std().view(1)

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        chosen = [random.permutation(len(train.sentences[row]))[: settings.sentences_a_photo] for row in rows]
        return aligner_loss(network, train, rows, chosen, settings)

    def recall(model: AlignerNetwork) -> float:
        regions = model.project_regions(dev.regions.batch()[0])
        hits = []
        for rows in np.array_split(np.arange(len(regions)), len(regions) // 64 + 1):
            words, _, sentence_of_word, photo_of_sentence, _ = dev.read(model, rows, [[0, -1]] * len(rows))
            best = alignment_scores(words, sentence_of_word, len(photo_of_sentence), regions).argmax(1)
            hits.append(best == photo_of_sentence + rows[0])
        return 100 * torch.cat(hits).float().mean().item()

    task = Task("aligner", network, len(job.train), loss, recall)
    score = fit(task, settings, job.checkpoint("aligner", detector.fingerprint, settings))
    config = {
        "network": shape,
        "blend": {},
        "beta": 1.0,
        "familiar_words": familiar,
        "vocabulary": " ".join(features.vocabulary),
    }
    trained = job.provenance(settings, alignment_recall_at_1=score)
    part = Part.create("aligner", detector.fingerprint, config, trained, network, {"word2vec": features.vectors})
    return tuned(part, detector, job.datasets)


def _word_features(job: Job, detector: Detector, settings: AlignerSettings) -> tuple[WordFeatures, int]:
    """The vocabulary starts with the familiar words, those seen paired with photos; their number comes second."""
    paired = [split_words(caption) for example in job.train for caption in example.captions]
    everything = paired + [split_words(sentence) for sentence in job.corpus]
    familiar = common_words(paired, settings.min_count) or common_words(paired, 1)
    vocabulary = list(dict.fromkeys(familiar + common_words(everything, 2 * settings.min_count)))
    log.info("Training word2vec on %d sentences.", len(everything))
    vectors = train_word2vec(everything, vocabulary, settings.word_width, settings.seed)
    return WordFeatures(vocabulary, vectors, detector.encoder), len(familiar)
