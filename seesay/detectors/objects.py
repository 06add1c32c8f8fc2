"""Detectors that list the objects in a photo, and whose weights travel in the model folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from seesay.data.photos import Photo
from seesay.detectors.boxes import area, suppress
from seesay.detectors.grid import GRID
from seesay.detectors.regions import BOXES
from seesay.runtime.network import Array

_WEIGHTS = "objects."


class Objects(NamedTuple):
    """Any number of them, even none."""

    pixel_boxes: Tensor
    scores: Tensor
    classes: Tensor


Finder = Callable[[Image.Image], Objects]


@dataclass(frozen=True)
class ObjectDetector:
    """Data alone: JSON and arrays."""

    config: dict[str, Any]
    arrays: dict[str, np.ndarray]
    class_numbers: range
    class_names: list[str] | None


def exact_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """Not halved: the frozen batch norms of published detectors divide by numbers too small for that."""
    return {_WEIGHTS + key: value.cpu().contiguous().numpy() for key, value in network.state_dict().items()}


def load_exact_weights(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> nn.Module:
    state = network.state_dict()  # Updated in place, because it carries its layers' versions.
    state.update({key: torch.tensor(arrays[_WEIGHTS + key]) for key in state})
    network.load_state_dict(state)
    return network.eval()


def resized(image: Image.Image, shorter_side: int, longest_side: float) -> Tensor:
    """(height, width, 3) uint8, in the photo's own shape."""
    scale = min(shorter_side / min(image.size), longest_side / max(image.size))
    width, height = (max(32, round(side * scale)) for side in image.size)
    return torch.from_numpy(np.array(image.resize((width, height), Image.Resampling.BILINEAR)))


class ObjectProposer:
    def __init__(self, find: Finder, overlap: float) -> None:
        self._find, self._overlap = find, overlap

    @torch.inference_mode()
    def __call__(self, photos: Sequence[Photo], tokens: Array) -> tuple[Array, Array]:
        # One at a time: padding would make a photo's boxes depend on its batch mates.
        boxes, scores = zip(*(self._top(photo.image) for photo in photos), strict=True)
        return torch.cat(boxes).numpy(), torch.cat(scores).numpy()

    def _top(self, image: Image.Image) -> tuple[Tensor, Tensor]:
        """Where there are too few objects, boxes of the fixed grid follow at score 0."""
        found = self._find(image)
        boxes = (found.pixel_boxes.cpu() / torch.tensor(image.size * 2)).clamp(0, 1)
        real = area(boxes) > 1e-7
        boxes = torch.cat([boxes[real], torch.from_numpy(GRID)])
        scores = torch.cat([found.scores.cpu()[real], torch.zeros(len(GRID))])
        return suppress(boxes[None], scores[None], BOXES, self._overlap)


@torch.inference_mode()
def highest_confidences(find: Finder, photos: Sequence[Photo], classes: range) -> np.ndarray:
    """(photos, classes), with 0 for a class that was not found."""
    confidences = np.zeros((len(photos), classes.stop), np.float32)
    for row, photo in zip(confidences, photos, strict=True):
        found = find(photo.image)
        np.maximum.at(row, found.classes.cpu().numpy(), found.scores.cpu().numpy())
    return confidences
