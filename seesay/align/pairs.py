"""Photos paired with sentences, held ready for training, and the aligner's loss on a batch of them."""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.links import LinkedSentence, link_words, linked_sentences
from seesay.align.losses import RANKING_LOSSES, against_own_photo, alignment_scores, box_loss, naming_loss
from seesay.align.network import AlignerNetwork, WordVectors
from seesay.align.packing import Packing
from seesay.align.settings import AlignerSettings
from seesay.align.word_vectors import WordFeatures
from seesay.data.dataset import Example
from seesay.training.ranks import Share


class Reading(NamedTuple):
    """The words of some sentences, in one list."""

    words: WordVectors
    sentence_of_word: Tensor
    links: Tensor
    """(words, 5): the wanted box and its weight."""


class Pairs:
    """Each photo's sentences and the names of its objects. Both are known by their numbers."""

    forget_word2vec = 0.1
    """How often training shows a word as an unknown one would be shown."""

    def __init__(self, examples: Sequence[Example], features: WordFeatures, device: str) -> None:
        self._device = device
        # Straight into flat arrays: a large corpus's sentences would be several times their size as objects.
        numbers: dict[str, int] = {}
        words, lengths, links = array("i"), array("q"), bytearray()

        def add(texts: Sequence[LinkedSentence]) -> range:
            for text in texts:
                words.extend(numbers.setdefault(word, len(numbers)) for word in text.words)
                lengths.append(len(text.words))
                links.extend(np.column_stack(text[1:]).tobytes())
            return range(len(lengths) - len(texts), len(lengths))

        self.sentences = [add(linked_sentences(example)) for example in examples]
        labels = [{labelled.label for labelled in example.boxes} - {""} for example in examples]
        names = {name: add([link_words(name, (), False)])[0] for name in sorted(set().union(*labels))}
        self.names = [{names[label] for label in held} for held in labels]
        self._words = torch.frombuffer(words, dtype=torch.int32).to(device)
        self._links = torch.frombuffer(links, dtype=torch.float32).view(-1, 5).to(device)
        self._lengths = np.asarray(lengths)
        self._starts = np.cumsum(self._lengths) - self._lengths
        self.has_links = bool(self._links[:, 4].any())
        self.features = torch.from_numpy(features(list(numbers))).to(device)
        self._is_word2vec = torch.arange(self.features.shape[1], device=device) < features.vectors.shape[1]

    def mean_features(self, sentences: np.ndarray) -> Tensor:
        lengths = self._lengths[sentences]
        offsets = np.cumsum(lengths) - lengths
        words = self._words[np.repeat(self._starts[sentences] - offsets, lengths) + np.arange(lengths.sum())]
        return functional.embedding_bag(words.long(), self.features, torch.tensor(offsets, device=self._device))

    def read(self, network: AlignerNetwork, sentences: np.ndarray) -> Reading:
        packing = Packing.of(self._starts[sentences], self._lengths[sentences], self._device)
        distinct, where = self._words[packing.places].unique(return_inverse=True)
        features = self.features[distinct]
        if network.training and self.forget_word2vec:
            forgotten = torch.rand(len(distinct), 1, device=self._device) < self.forget_word2vec
            features = features * ~(forgotten & self._is_word2vec)
        alone, embedded = (functional.embedding(where, table) for table in network.embed_words(features))
        words = network.read_sentences(alone, embedded, packing)
        return Reading(words, packing.sentence_of_word, self._links[packing.places])


def aligner_loss(
    network: AlignerNetwork,
    pairs: Pairs,
    see: Callable[[np.ndarray], tuple[Tensor, Tensor, Tensor]],
    rows: np.ndarray,
    chosen: Sequence[Sequence[int]],
    settings: AlignerSettings,
) -> Tensor:
    """`see` is as `RegionTensors.batch`, and `chosen` has the numbers of some sentences of each photo in `rows`.

    Each rank projects its share of the photos, and scores its share of the texts against every rank's photos."""
    sentences = [sentence for own in chosen for sentence in own]
    names = sorted(set().union(*(pairs.names[row] for row in rows))) if settings.name_loss else []
    of_photos, of_texts = Share(len(rows)), Share(len(sentences) + len(names))
    codes, boxes, confidences = see(rows[of_photos.own])
    own_regions = network.project_regions(codes[:, :1] if settings.matching == "whole" else codes)[0]
    regions, texts = of_photos.gather(own_regions), np.array(sentences + names)[of_texts.own]
    words, sentence_of_word, links = pairs.read(network, texts)
    scores = of_texts.gather(alignment_scores(words.joint, sentence_of_word, len(texts), regions, settings.matching))
    owners = [at for at, own in enumerate(chosen) for _ in own]
    owner = torch.tensor(owners + [0] * len(names), device=codes.device)

    loss = RANKING_LOSSES[settings.loss](scores[: len(sentences)], owner[: len(sentences)])
    if names:
        labelled = [at for at, row in enumerate(rows) if pairs.names[row]]
        held = torch.tensor([[name in pairs.names[rows[at]] for at in labelled] for name in names], device=owner.device)
        loss = loss + settings.name_loss * naming_loss(scores[len(sentences) :, labelled], held)
    if settings.box_loss and pairs.has_links:
        linked = links[:, 4].nonzero()[:, 0]
        photo_of_word = owner[of_texts.own][sentence_of_word[linked]]
        seeking = torch.cat([words.joint * words.sharpness, words.pointers], -1)[linked]
        sought = torch.cat([regions, of_photos.gather(network.region_keys(own_regions, boxes, confidences))], -1)
        logits = against_own_photo(seeking, photo_of_word, sought)
        offered = of_photos.gather(boxes)[photo_of_word]
        loss = loss + settings.box_loss * box_loss(logits, offered, links[linked, :4], links[linked, 4], of_texts.sum)
    return loss
