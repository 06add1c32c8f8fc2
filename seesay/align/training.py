"""Training the aligner, and the encoder with it where the settings ask."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.adapter_training import train_adapter
from seesay.align.batches import alike_order
from seesay.align.correlation import joint_projections
from seesay.align.losses import alignment_scores
from seesay.align.network import AlignerNetwork
from seesay.align.pairs import Pairs, aligner_loss
from seesay.align.scoring import Blend
from seesay.align.settings import AdapterSettings, AlignerSettings, check
from seesay.align.sides import NETWORKS, Networks
from seesay.align.tuning import tuned
from seesay.align.word_vectors import WordFeatures, word_vectors
from seesay.data.dataset import Example
from seesay.data.words import common_words
from seesay.detectors.detector import Detector
from seesay.detectors.tensors import RegionStream, RegionTensors
from seesay.encoder.base import Encoder
from seesay.parts import Part
from seesay.runtime.network import fingerprint
from seesay.training.job import Job, spread, words_to_keep
from seesay.training.loop import Task
from seesay.training.ranks import on_first
from seesay.training.sight import Sight

_DEV_PHOTOS = 1000
_PHOTOS_TO_START_FROM = 12_000
_PROJECTION_PACE = 0.3
"""The two projections start near their best, so they learn at this share of the rate."""


def train_aligner(
    job: Job, detector: Detector, settings: AlignerSettings, adapting: AdapterSettings
) -> tuple[Detector, Part]:
    """The detector is a new one if its encoder was tuned."""
    check(settings)
    is_paper = settings.network == "paper"
    features, familiar = _word_features(job, None if is_paper else detector.encoder, settings)
    adapts = detector.encoder.reads_text and not is_paper
    adapter, adapter_shape = train_adapter(job, detector, adapting) if adapts else (None, None)
    sight = Sight(job, detector, job.dev[:_DEV_PHOTOS], settings)
    train, dev = (
        Pairs(_without_links(examples) if is_paper and not settings.box_loss else examples, features, sight.device)
        for examples in (job.train, sight.dev_examples)
    )
    shape: dict[str, Any] = {
        "word_width": train.features.shape[1],
        "region_width": detector.encoder.width,
        "width": settings.width,
        "joint_width": settings.joint_width,
        "dropout": settings.dropout,
        "cell": settings.cell,
    }
    if is_paper:
        shape |= {"summary": settings.summary, "unit_regions": settings.unit_regions}
        train.forget_word2vec = 0.0
    torch.manual_seed(settings.seed)
    network = NETWORKS[settings.network](**shape).to(sight.device)
    _initialise(network, train, sight.frozen, settings)

    def scenes(rows: np.ndarray) -> np.ndarray:
        return functional.normalize(sight.frozen.whole_photos(rows) - network.region_means[0]).cpu().numpy()

    def loss(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        chosen = [random.permutation(train.sentences[row])[: settings.sentences_a_photo].tolist() for row in rows]
        return aligner_loss(network, train, sight.batch, rows, chosen, settings)

    def recall(model: AlignerNetwork) -> float:
        regions, hits = model.project_regions(RegionTensors(sight.dev, sight.device).batch()[0])[0], []
        for rows in np.array_split(np.arange(len(regions)), len(regions) // 64 + 1):
            words, sentence_of_word, _ = dev.read(model, np.array([dev.sentences[row][0] for row in rows]))
            best = alignment_scores(words.joint, sentence_of_word, len(rows), regions, settings.matching).argmax(1)
            hits.append(best.cpu().numpy() == rows)
        return 100 * float(np.concatenate(hits).mean())

    task = Task(
        "aligner",
        network,
        len(job.train),
        loss,
        recall,
        order=lambda random: alike_order(len(job.train), scenes, settings.alike_photos, random),
        paces=_paces(network, settings),
    )
    score = sight.fit(task, fingerprint(detector.fingerprint, features.vectors.tobytes()))
    config = {
        "networks": {"kind": settings.network, "aligner": shape, "adapter": adapter_shape},
        "blend": Blend(matching=settings.matching).to_config(),
        "beta": 1.0,
        "familiar_words": familiar,
        "vocabulary": " ".join(features.vocabulary),
    }
    trained = job.provenance(settings, alignment_recall_at_1=score) | {"adapter": adapter and vars(adapting)}
    arrays = {"word2vec": features.vectors}
    part = Part.create("aligner", sight.detector.fingerprint, config, trained, Networks(network, adapter), arrays)
    return sight.detector, on_first(lambda: tuned(part, sight.detector, job.datasets))


@torch.no_grad()
def _initialise(network: AlignerNetwork, train: Pairs, regions: RegionStream, settings: AlignerSettings) -> None:
    """Centre the inputs and, unless told not to, begin as the best linear match of mean words with whole photos."""
    rows = spread(range(len(regions)), _PHOTOS_TO_START_FROM)
    photos, sample = regions.whole_photos(np.array(rows)), regions.batch(np.array(spread(rows, 1000)))[0]
    # The paper has one bias for all regions.
    box_mean = photos.mean(0) if settings.network == "paper" else sample[:, 1:].mean((0, 1))
    network.region_means = torch.stack([photos.mean(0), box_mean])
    network.region_scale = 1 / (photos - photos.mean(0)).std().clamp_min(1e-3).view(1)
    owners, sentences = np.array([(at, own) for at, row in enumerate(rows) for own in train.sentences[row][:5]]).T
    bags = train.mean_features(sentences)
    network.word_mean = bags.mean(0)
    if settings.start == "random":
        return
    for_words, for_regions = joint_projections(bags, photos[owners] * network.region_scale, network.linear_width)
    for_words /= ((train.features - network.word_mean) @ for_words.T).std().clamp_min(1e-3)
    network.start_linear(for_words, for_regions)


def _paces(network: AlignerNetwork, settings: AlignerSettings) -> dict[str, float]:
    if settings.network != "paper":
        return dict.fromkeys(("word_to_joint.weight", "project.weight"), _PROJECTION_PACE)
    # As if words and regions were short vectors, like the states between them. Else no one rate suits every layer.
    gain, power = (10, -1) if settings.optimiser == "sgd" else (1, -0.5)
    first_layers = {"embed_word.weight": network.embed_word, "project.weight": network.project}
    return {name: min(1, gain * layer.in_features**power) for name, layer in first_layers.items()}


def _without_links(examples: Sequence[Example]) -> list[Example]:
    """Sentences linked to boxes may differ from the captions, and the paper trains on captions alone."""
    return [replace(example, grounded=()) if example.captions else example for example in examples]


def _word_features(job: Job, encoder: Encoder | None, settings: AlignerSettings) -> tuple[WordFeatures, int]:
    """The vocabulary starts with the familiar words, those seen paired with photos; their number comes second."""
    paired = [words_to_keep(caption) for example in job.train for caption in example.captions]
    everything = paired + [words_to_keep(sentence) for sentence in job.corpus]
    familiar = common_words(paired, settings.min_count) or common_words(paired, 1)
    vocabulary = list(dict.fromkeys(familiar + common_words(everything, 2 * settings.min_count)))
    vectors = on_first(
        lambda: word_vectors(settings.word_vectors, everything, vocabulary, settings.word_width, settings.seed)
    )
    return WordFeatures(vocabulary, vectors, encoder), len(familiar)
