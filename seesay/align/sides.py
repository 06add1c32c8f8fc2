"""The aligner as it answers: what is worked out once for a sentence, and once for a photo.

The photos of one call travel as a single row, so that the CPU's runtime reads the weights once for them all.
"""

import torch
from torch import Tensor, nn

from seesay.align.adapter import Adapter, photo_inputs
from seesay.align.network import AlignerNetwork
from seesay.align.paper_network import PaperNetwork

NETWORKS: dict[str, type[AlignerNetwork]] = {"default": AlignerNetwork, "paper": PaperNetwork}


class Networks(nn.Module):
    """All of an aligner's weights. The paper's has no adapter, nor has one whose encoder reads no text."""

    def __init__(self, aligner: AlignerNetwork, adapter: Adapter | None) -> None:
        super().__init__()
        self.aligner, self.adapter = aligner, adapter

    @classmethod
    def of_shape(cls, shapes: dict) -> "Networks":
        aligner = NETWORKS[shapes.get("kind", "default")](**shapes["aligner"])
        return cls(aligner, shapes["adapter"] and Adapter(**shapes["adapter"]))


class _Side(nn.Module):
    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.aligner, self.adapter = networks.aligner, networks.adapter


class SentenceSide(_Side):
    def forward(self, features: Tensor, sentence_vectors: Tensor) -> tuple[Tensor, ...]:
        """From (sentences, words, features) and (sentences, width), the arrays of each sentence's Query."""
        aligner = self.aligner
        joint, pointers, sharpness = aligner.read_words(*aligner.embed_words(features))
        joint = joint * aligner.sentence_scale(joint.sum(1, keepdim=True))
        vectors = joint @ aligner.project.weight * aligner.region_scale
        offsets = joint @ aligner.project.bias[:, None] - vectors @ aligner.region_means.T
        scene = self.adapter.sentences(sentence_vectors) if self.adapter else 0 * sentence_vectors[:, :1]
        return scene, vectors, offsets, pointers, sharpness


class PhotoTraits(_Side):
    def forward(self, codes: Tensor) -> Tensor:
        codes = codes[0].float()
        scales = self.aligner.project_regions(codes)[1]
        scene = self.adapter.photos(photo_inputs(codes)) if self.adapter else 0 * scales[:, :1]
        return torch.cat([scales, scene], -1)[None]


class RegionKeys(_Side):
    def forward(self, codes: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        """Each region's key, then its scale."""
        joint, scales = self.aligner.project_regions(codes[0].float())
        return torch.cat([self.aligner.region_keys(joint, boxes[0], scores[0]), scales[..., None]], -1)[None]
