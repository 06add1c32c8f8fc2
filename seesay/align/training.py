"""Training the aligner on cached regions."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from seesay.align.links import LinkedSentence, linked_sentences
from seesay.align.losses import alignment_scores, box_loss, margin_loss, softmax_loss
from seesay.align.network import AlignerNetwork
from seesay.align.tuning import tuned
from seesay.align.word_vectors import WordFeatures, train_word2vec
from seesay.data.dataset import Example
from seesay.data.words import common_words, split_words
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.detectors.tensors import RegionTensors
from seesay.parts import Part
from seesay.runtime.device import torch_device
from seesay.training.job import Job
from seesay.training.loop import Task, fit
from seesay.training.settings import AlignerSettings

log = logging.getLogger(__name__)

_FORGET_WORD2VEC = 0.1
"""How often a word is shown as an unknown one would be."""
_DEV_PHOTOS = 1000


def train_aligner(job: Job, detector: Detector, settings: AlignerSettings) -> Part:
    features, familiar = _word_features(job, detector, settings)
    train = _Pairs(detector, job.train, features)
    dev = _Pairs(detector, job.dev[:_DEV_PHOTOS], features)
    shape: dict[str, Any] = {
        "word_width": train.features.shape[1],
        "region_width": detector.encoder.width,
        "width": settings.width,
        "joint_width": settings.joint_width,
        "dropout": settings.dropout,
    }
    torch.manual_seed(settings.seed)
    network = AlignerNetwork(**shape).to(train.features.device)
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


def aligner_loss(
    network: AlignerNetwork,
    pairs: "_Pairs",
    rows: np.ndarray,
    chosen: Sequence[Any],
    settings: AlignerSettings,
) -> Tensor:
    vectors, boxes, scores = pairs.regions.batch(rows)
    regions = network.project_regions(vectors)
    words, pointers, sentence_of_word, photo_of_sentence, links = pairs.read(network, rows, chosen)
    ranking_loss = softmax_loss if settings.loss == "softmax" else margin_loss
    loss = ranking_loss(alignment_scores(words, sentence_of_word, len(photo_of_sentence), regions), photo_of_sentence)
    if settings.box_loss and pairs.has_links:
        photo_of_word = photo_of_sentence[sentence_of_word]
        keys = torch.cat([regions, network.region_keys(regions, boxes, scores)], -1)
        logits = _against_own_photo(torch.cat([words, pointers], -1), photo_of_word, keys)
        loss = loss + settings.box_loss * box_loss(logits, boxes[photo_of_word], links[:, :4], links[:, 4])
    return loss


def _against_own_photo(words: Tensor, photo_of_word: Tensor, regions: Tensor) -> Tensor:
    """(words, regions), by one batched product and with no copy of the regions for each word."""
    slots = torch.nn.functional.one_hot(photo_of_word, len(regions)).cumsum(0).gather(1, photo_of_word[:, None]) - 1
    place = (photo_of_word, slots[:, 0])
    by_photo = words.new_zeros(len(regions), int(slots.max()) + 1, words.shape[1]).index_put(place, words)
    return (by_photo @ regions.transpose(1, 2))[place]


def _word_features(job: Job, detector: Detector, settings: AlignerSettings) -> tuple[WordFeatures, int]:
    """The vocabulary starts with the familiar words, those seen paired with photos; their number comes second."""
    paired = [split_words(caption) for example in job.train for caption in example.captions]
    everything = paired + [split_words(sentence) for sentence in job.corpus]
    familiar = common_words(paired, settings.min_count) or common_words(paired, 1)
    vocabulary = list(dict.fromkeys(familiar + common_words(everything, 2 * settings.min_count)))
    log.info("Training word2vec on %d sentences.", len(everything))
    vectors = train_word2vec(everything, vocabulary, settings.word_width, settings.seed)
    return WordFeatures(vocabulary, vectors, detector.encoder), len(familiar)


class _Pairs:
    """Photos with their sentences. A sentence is a (words, 6) array: word number, wanted box and its weight."""

    def __init__(self, detector: Detector, examples: Sequence[Example], features: WordFeatures) -> None:
        self._device = torch_device(detector.encoder.device)
        self.regions = RegionTensors(cached_regions(detector, examples), self._device)
        numbers: dict[str, int] = {}

        def as_array(sentence: LinkedSentence) -> Tensor:
            ids = [numbers.setdefault(word, len(numbers)) for word in sentence.words]
            return torch.from_numpy(np.column_stack([ids, sentence.boxes, sentence.weights])).float()

        linked = [linked_sentences(example) for example in examples]
        self.has_links = any(sentence.weights.any() for photo in linked for sentence in photo)
        self.sentences = [[as_array(sentence) for sentence in photo] for photo in linked]
        self.features = torch.from_numpy(features(list(numbers))).to(self._device)
        self._is_word2vec = torch.arange(self.features.shape[1], device=self._device) < features.vectors.shape[1]

    def read(
        self, network: AlignerNetwork, rows: np.ndarray, chosen: Sequence[Any]
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Joint vectors and pointers of the chosen sentences' words, who owns what, and the words' links."""
        owned = [(at, self.sentences[row][n]) for at, row in enumerate(rows) for n in chosen[at]]
        owned.sort(key=lambda pair: -len(pair[1]))
        packed = pack_sequence([sentence for _, sentence in owned])
        words = packed.data.to(self._device)
        distinct, where = words[:, 0].long().unique(return_inverse=True)
        features = self.features[distinct]
        if network.training:
            forgotten = torch.rand(len(distinct), 1, device=self._device) < _FORGET_WORD2VEC
            features = network.dropout(features * ~(forgotten & self._is_word2vec))
        joint, pointers = network.read_words(PackedSequence(network.embed_word(features)[where], packed.batch_sizes))
        sentence_of_word = torch.cat([torch.arange(count) for count in packed.batch_sizes.tolist()])
        photo_of_sentence = torch.tensor([at for at, _ in owned], device=self._device)
        return joint, pointers, sentence_of_word.to(self._device), photo_of_sentence, words[:, 1:]
