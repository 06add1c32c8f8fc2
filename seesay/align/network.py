"""The aligner's two sides: a bidirectional RNN over words, and projections of regions.

A word and a region have two scores. Their dot product in the joint space ranks photos; the region side of it
is linear, so a search can move the words into the encoder's space and never project a photo. A pointer and
a key add to that product what chooses among one photo's boxes: geometry, rank and the other boxes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from seesay.detectors.boxes import GEOMETRY_FEATURES, geometry
from seesay.detectors.regions import REGIONS
from seesay.runtime.attention import AttentionLayer
from seesay.runtime.recurrent import run_bidirectional

_KEY_WIDTH = 128


class AlignerNetwork(nn.Module):
    region_mean: Tensor
    region_scale: Tensor
    rank_prior: Tensor

    def __init__(self, word_width: int, region_width: int, width: int, joint_width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.embed_word = nn.Linear(word_width, width)
        self.rnn = nn.GRU(width, width, batch_first=True, bidirectional=True)
        self.to_joint = nn.Linear(3 * width, joint_width)
        self.to_pointer = nn.Linear(3 * width, _KEY_WIDTH)
        nn.init.zeros_(self.to_pointer.weight)
        nn.init.zeros_(self.to_pointer.bias)

        self.register_buffer("region_mean", torch.zeros(region_width))
        self.register_buffer("region_scale", torch.ones(1))
        self.project = nn.Linear(region_width, joint_width)
        self.embed_region = nn.Linear(joint_width, _KEY_WIDTH)
        self.embed_geometry = nn.Sequential(
            nn.Linear(GEOMETRY_FEATURES, _KEY_WIDTH), nn.ReLU(), nn.Linear(_KEY_WIDTH, _KEY_WIDTH)
        )
        self.to_key = nn.Sequential(AttentionLayer(_KEY_WIDTH), nn.LayerNorm(_KEY_WIDTH))
        # Without it tiny boxes win, and an aligner that saw no phrase's box has nothing else to go by.
        ranks = torch.tensor([REGIONS / 4, *range(1, REGIONS)])
        self.register_buffer("rank_prior", -0.5 * ranks.log(), persistent=False)
        self._product_scale = joint_width**-0.5

    def read_words(self, embedded: PackedSequence | Tensor) -> tuple[Tensor, Tensor]:
        """The output of `embed_word`, to each word's joint vector and pointer. A Tensor has no padding."""
        words = embedded.data if isinstance(embedded, PackedSequence) else embedded
        context = self.dropout(torch.cat([words, run_bidirectional(self.rnn, embedded)], -1))
        pointers = functional.pad(self.to_pointer(context) * _KEY_WIDTH**-0.5, (0, 1), value=1.0)
        return self.to_joint(context) * self._product_scale, pointers

    def standardise(self, vectors: Tensor) -> Tensor:
        return (vectors - self.region_mean) * self.region_scale

    def project_regions(self, vectors: Tensor) -> Tensor:
        """(photos, regions, encoder width) to (photos, regions, joint width)."""
        return self.project(self.dropout(self.standardise(vectors)))

    def region_keys(self, projected: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        keys = self.to_key(self.embed_region(projected) + self.embed_geometry(geometry(boxes, scores)))
        return torch.cat([keys, self.rank_prior[:, None].expand(keys.shape[0], -1, 1).to(keys.dtype)], -1)


class SentenceSide(nn.Module):
    def __init__(self, network: AlignerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(sentences, words, features) to each word's vector in the encoder's space, offset and pointer."""
        network = self.network
        joint, pointers = network.read_words(network.embed_word(features))
        vectors = joint @ network.project.weight * network.region_scale
        return vectors, joint @ network.project.bias - vectors @ network.region_mean, pointers


class RegionSide(nn.Module):
    def __init__(self, network: AlignerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, vectors: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        return self.network.region_keys(self.network.project_regions(vectors), boxes, scores)
