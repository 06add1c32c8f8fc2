"""Regions straight from the photos, through an encoder that is still learning. The boxes stay the detector's."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from seesay.data.dataset import Example
from seesay.data.photos import read_photo, squash
from seesay.detectors.cached import stored_regions
from seesay.detectors.detector import Detector
from seesay.detectors.grid import grid_boxes
from seesay.detectors.pooling import RegionPooling
from seesay.detectors.regions import Regions, code_parameters
from seesay.runtime.batches import in_slices
from seesay.runtime.device import core_count, torch_device
from seesay.runtime.hadamard import turn
from seesay.runtime.network import to_numpy

_PHOTOS_A_BATCH = 32


class LiveRegions:
    def __init__(self, detector: Detector, examples: Sequence[Example], augment: bool) -> None:
        self._examples, self._side, self._record = examples, detector.encoder.side, detector.record
        self._device = torch_device(detector.encoder.device)
        self._pooling = RegionPooling(detector.encoder.pooling_head(), detector.encoder.grid).to(self._device)
        changes: list[nn.Module] = [v2.ColorJitter(brightness=0.2, contrast=0.2)]
        self._found = None if detector.part.config["kind"] == "grid" else stored_regions(detector, examples)
        if self._found is None:
            # Only here: a detector's boxes would not follow a crop or a mirror.
            changes += [v2.RandomResizedCrop(self._side, scale=(0.7, 1.0)), v2.RandomHorizontalFlip()]
        self._augment = v2.Compose(changes) if augment else None

    def batch(self, rows: np.ndarray, encoder: nn.Module) -> tuple[Tensor, Tensor, Tensor]:
        """As `RegionTensors.batch`, but that the codes are not rounded."""
        with ThreadPoolExecutor(core_count()) as readers:
            pixels = torch.from_numpy(np.stack(list(readers.map(self._pixels, rows)))).to(self._device)
        if self._augment and encoder.training:
            pixels = torch.stack([self._augment(photo.permute(2, 0, 1)).permute(1, 2, 0) for photo in pixels])
        boxes, scores = (torch.tensor(field, device=self._device) for field in self._places(rows))
        vectors = self._pooling(encoder(pixels), boxes[:, 1:])
        signs, rotation, gain = (torch.tensor(p, device=self._device) for p in code_parameters(vectors.shape[-1]))
        return (turn(vectors * signs, rotation) * gain).clamp(-127, 127), boxes, scores

    @torch.no_grad()
    def records(self, encoder: nn.Module) -> Regions:
        """With no sizes."""
        found = np.zeros(len(self._examples), self._record)
        for rows in in_slices(np.arange(len(found)), _PHOTOS_A_BATCH):
            codes, found["boxes"][rows], found["scores"][rows] = map(to_numpy, self.batch(rows, encoder))
            found["codes"][rows] = codes.round()
        return found

    def _places(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._found is not None:
            found = self._found.read(rows)
            return found["boxes"], found["scores"]
        boxes, scores = grid_boxes(None, rows)
        return np.insert(boxes, 0, (0, 0, 1, 1), axis=1), np.insert(scores, 0, 1, axis=1)

    def _pixels(self, row: int) -> np.ndarray:
        return squash(read_photo(self._examples[row].path, self._side), self._side)
