"""The aligner's two sides: a bidirectional RNN over words, and projections of regions.

A word and a region have two scores. Their dot product in the joint space ranks photos. A region's joint vector is
a linear projection times a number, so a search moves the words into the codes' space and keeps only that number.
A pointer and a key add to the product what chooses among one photo's boxes: geometry, confidence and neighbours.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from seesay.align.cells import bidirectional_layer
from seesay.align.packing import Packing
from seesay.detectors.boxes import GEOMETRY_FEATURES, geometry
from seesay.detectors.regions import REGIONS
from seesay.runtime.attention import AttentionLayer
from seesay.runtime.dropout import Dropout
from seesay.runtime.recurrent import run_bidirectional

_KEY_WIDTH = 128
_FIRST_SENTENCE_LENGTH = 20.0


class WordVectors(NamedTuple):
    joint: Tensor
    pointers: Tensor
    sharpness: Tensor
    """(..., 1): how much the word's joint product counts in its choice of box."""


class AlignerNetwork(nn.Module):
    word_mean: Tensor
    region_means: Tensor
    region_scale: Tensor

    def __init__(
        self, word_width: int, region_width: int, width: int, joint_width: int, dropout: float, cell: str = "gru"
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.register_buffer("word_mean", torch.zeros(word_width))
        self._add_word_layers(word_width, width, joint_width, cell)
        self.register_buffer("region_means", torch.zeros(2, region_width))
        self.register_buffer("region_scale", torch.ones(1))
        self.project = nn.Linear(region_width, joint_width)
        self._add_box_layers(joint_width)

    def _add_word_layers(self, word_width: int, width: int, joint_width: int, cell: str) -> None:
        self.word_to_joint = nn.Linear(word_width, joint_width)
        self.embed_word = nn.Linear(word_width, width)
        self.rnn = bidirectional_layer(cell, width)
        self._outputs = [joint_width, _KEY_WIDTH, 1, 1]
        self.from_context = nn.Linear(3 * width, sum(self._outputs))
        nn.init.zeros_(self.from_context.weight)
        nn.init.zeros_(self.from_context.bias)
        self.log_length = nn.Parameter(torch.zeros(1))

    def _add_box_layers(self, joint_width: int) -> None:
        self.log_rank_weights = nn.Parameter(torch.zeros(REGIONS))
        self.embed_region = nn.Linear(joint_width, _KEY_WIDTH)
        self.embed_geometry = nn.Sequential(
            nn.Linear(GEOMETRY_FEATURES, _KEY_WIDTH), nn.ReLU(), nn.Linear(_KEY_WIDTH, _KEY_WIDTH)
        )
        self.to_key = nn.Sequential(AttentionLayer(_KEY_WIDTH), nn.LayerNorm(_KEY_WIDTH))

    @property
    def linear_width(self) -> int:
        """How many directions `start_linear` takes."""
        return self.project.out_features

    @torch.no_grad()
    def start_linear(self, words: Tensor, regions: Tensor) -> None:
        """Begin as the match of each word alone with each region, by these two projections."""
        for layer, weight in ((self.word_to_joint, words), (self.project, regions)):
            layer.weight.copy_(weight)
            layer.bias.zero_()

    def embed_words(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each word alone: its joint vector, and the RNN's input."""
        features = self.dropout(features - self.word_mean)
        return self.word_to_joint(features), self.embed_word(features)

    def read_words(self, alone: Tensor, embedded: PackedSequence | Tensor) -> WordVectors:
        """The RNN corrects and weighs each word's vector for its context. A Tensor has no padding."""
        words = embedded.data if isinstance(embedded, PackedSequence) else embedded
        context = self.dropout(torch.cat([words, run_bidirectional(self.rnn, embedded)], -1))
        correction, pointers, weight, sharpness = self.from_context(context).split(self._outputs, -1)
        pointers = functional.pad(pointers * _KEY_WIDTH**-0.5, (0, 1), value=1.0)
        return WordVectors((alone + correction) * 2 * weight.sigmoid(), pointers, 4 * (sharpness - 1).sigmoid())

    def read_sentences(self, alone: Tensor, embedded: Tensor, packing: Packing) -> WordVectors:
        words, owners = self.read_words(alone, PackedSequence(embedded, packing.batch_sizes)), packing.sentence_of_word
        sums = alone.new_zeros(int(packing.batch_sizes[0]), alone.shape[1]).index_add(0, owners, words.joint)
        return words._replace(joint=words.joint * self.sentence_scale(sums)[owners])

    def sentence_scale(self, summed_words: Tensor) -> Tensor:
        """What gives every sentence's words the same summed length, so that sentences compare with one another."""
        length = (summed_words.square().sum(-1, keepdim=True) + 1e-6).sqrt()
        return _FIRST_SENTENCE_LENGTH * self.log_length.exp() / length

    def standardise(self, codes: Tensor) -> Tensor:
        """Whole photos and boxes are pooled differently, and so have a mean each."""
        means = torch.cat([self.region_means[:1], self.region_means[1:].expand(codes.shape[-2] - 1, -1)])
        return (codes - means) * self.region_scale

    def project_regions(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """(photos, regions, encoder width) to joint vectors, and the number that each projection was multiplied by."""
        projected = self.project(self.dropout(self.standardise(codes)))
        scales = self.log_rank_weights.exp() * (projected.square().sum(-1) + 1e-6).rsqrt()
        return projected * scales[..., None], scales

    def region_keys(self, joint: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        content = self.embed_region(joint * joint.shape[-1] ** 0.5)
        keys = self.to_key(content + self.embed_geometry(geometry(boxes, scores)))
        # Without this prior tiny boxes win, and an aligner that saw no phrase's box has nothing else to go by.
        confidence = torch.cat([scores[:, 1:].mean(1, keepdim=True), scores[:, 1:]], 1).clamp_min(1e-3)
        return torch.cat([keys, 0.5 * confidence.log()[..., None]], -1)
