"""What a decoder sees of a photo's regions: codes (photos, regions, width), boxes and scores go in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.network import AlignerNetwork
from seesay.detectors.boxes import geometry
from seesay.detectors.regions import to_code_space

PHOTOS_FOR_MEANS = 300


@dataclass(frozen=True)
class AlignedView:
    """The aligner's projection, the encoder's vector and the box."""

    aligner: AlignerNetwork

    @torch.no_grad()
    def __call__(self, codes: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        return self.of_joint(self.aligner.project_regions(codes)[0], codes, boxes, scores)

    def of_joint(self, joint: Tensor, codes: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        return torch.cat([joint * joint.shape[-1] ** 0.5, self.aligner.standardise(codes), geometry(boxes, scores)], -1)


class EncoderView:
    """The encoder's vector, centred and scaled."""

    def __init__(self, arrays: Mapping[str, np.ndarray], device: str) -> None:
        self.arrays = {name: arrays[name].astype(np.float16) for name in ("code_mean", "code_deviation")}
        self._mean, self._deviation = (torch.tensor(array, device=device).float() for array in self.arrays.values())

    @classmethod
    def fitted(cls, whole_photos: Tensor) -> "EncoderView":
        mean = whole_photos.mean(0)
        arrays = {"code_mean": mean, "code_deviation": (whole_photos - mean).std().clamp_min(1).view(1)}
        return cls({name: array.cpu().numpy() for name, array in arrays.items()}, str(mean.device))

    def __call__(self, codes: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        return (codes - self._mean) / self._deviation


class SentenceView:
    """For a decoder that learnt from sentences' vectors alone. Photos' vectors lie apart from those, so a region is
    shown as a weighted mean of the sentences that fit it best."""

    def __init__(self, arrays: Mapping[str, np.ndarray], device: str) -> None:
        self.arrays = {name: arrays[name].astype(np.float16) for name in ("sentences", "sharpness")}
        sentences, self._sharpness = self.arrays["sentences"].astype(np.float32), float(self.arrays["sharpness"][0])
        self._for_codes = torch.tensor(to_code_space(sentences), device=device)
        self.sentences = functional.normalize(torch.tensor(sentences - sentences.mean(0), device=device))

    def __call__(self, codes: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        weights = (self._sharpness * codes @ self._for_codes.T).softmax(-1)
        return functional.normalize(weights @ self.sentences, dim=-1) * codes.shape[-1] ** 0.5


View = AlignedView | EncoderView | SentenceView
