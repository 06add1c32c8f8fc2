"""Photos paired with sentences, held ready for training, and the aligner's loss on a batch of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from seesay.align.links import LinkedSentence, linked_sentences
from seesay.align.losses import alignment_scores, box_loss, margin_loss, softmax_loss
from seesay.align.network import AlignerNetwork
from seesay.align.word_vectors import WordFeatures
from seesay.data.dataset import Example
from seesay.detectors.regions import Regions
from seesay.detectors.tensors import RegionTensors
from seesay.training.settings import AlignerSettings


class Pairs:
    """Photos with their sentences. A sentence is a (words, 6) array: word number, wanted box and its weight."""

    forget_word2vec = 0.1
    """How often training shows a word as an unknown one would be shown."""

    def __init__(self, examples: Sequence[Example], photos: Regions, features: WordFeatures, device: str) -> None:
        self._device = device
        self.regions = RegionTensors(photos, device)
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
            forgotten = torch.rand(len(distinct), 1, device=self._device) < self.forget_word2vec
            features = network.dropout(features * ~(forgotten & self._is_word2vec))
        joint, pointers = network.read_words(PackedSequence(network.embed_word(features)[where], packed.batch_sizes))
        sentence_of_word = torch.cat([torch.arange(count) for count in packed.batch_sizes.tolist()])
        photo_of_sentence = torch.tensor([at for at, _ in owned], device=self._device)
        return joint, pointers, sentence_of_word.to(self._device), photo_of_sentence, words[:, 1:]


def aligner_loss(
    network: AlignerNetwork,
    pairs: Pairs,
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
