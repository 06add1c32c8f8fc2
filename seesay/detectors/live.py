"""Regions straight from the photos, through an encoder that is still learning. The boxes stay the detector's."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from seesay.data.dataset import Example
from seesay.data.photos import read_photo, squash
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.detectors.grid import grid_boxes
from seesay.detectors.pooling import RegionPooling
from seesay.detectors.regions import Regions, code_parameters
from seesay.runtime.batches import in_slices
from seesay.runtime.device import core_count, torch_device
from seesay.runtime.hadamard import turn

_PHOTOS_A_BATCH = 32


class LiveRegions:
    def __init__(self, detector: Detector, examples: Sequence[Example], augment: bool) -> None:
        self._examples, self._side, self._record = examples, detector.encoder.side, detector.record
        self._device = torch_device(detector.encoder.device)
        self._pooling = RegionPooling(detector.encoder.pooling_head(), detector.encoder.grid).to(self._device)
        changes: list[nn.Module] = [v2.ColorJitter(brightness=0.2, contrast=0.2)]
        if detector.part.config["kind"] == "grid":
            boxes, scores = grid_boxes(None, examples)
            whole = np.broadcast_to(np.float32([0, 0, 1, 1]), (len(boxes), 1, 4))
            self._places = np.hstack([whole, boxes]), np.pad(scores, ((0, 0), (1, 0)), constant_values=1)
            # Only here: a detector's boxes would not follow a crop or a mirror.
            changes += [v2.RandomResizedCrop(self._side, scale=(0.7, 1.0)), v2.RandomHorizontalFlip()]
        else:
            found = cached_regions(detector, examples)
            self._places = found["boxes"].copy(), found["scores"].copy()
        self._augment = v2.Compose(changes) if augment else None

    def batch(self, rows: np.ndarray, encoder: nn.Module) -> tuple[Tensor, Tensor, Tensor]:
        """As `RegionTensors.batch`, but that the codes are not rounded."""
        with ThreadPoolExecutor(core_count()) as readers:
            pixels = torch.from_numpy(np.stack(list(readers.map(self._pixels, rows)))).to(self._device)
        if self._augment and encoder.training:
            pixels = torch.stack([self._augment(photo.permute(2, 0, 1)).permute(1, 2, 0) for photo in pixels])
        boxes, scores = (torch.tensor(field[rows], device=self._device) for field in self._places)
        vectors = self._pooling(encoder(pixels), boxes[:, 1:])
        signs, rotation, gain = (torch.tensor(p, device=self._device) for p in code_parameters(vectors.shape[-1]))
        return (turn(vectors * signs, rotation) * gain).clamp(-127, 127), boxes, scores

    @torch.no_grad()
    def records(self, encoder: nn.Module) -> Regions:
        """With no sizes."""
        found = np.zeros(len(self._examples), self._record)
        found["boxes"], found["scores"] = self._places
        for rows in in_slices(np.arange(len(found)), _PHOTOS_A_BATCH):
            found["codes"][rows] = self.batch(rows, encoder)[0].round().cpu().numpy()
        return found

    def _pixels(self, row: int) -> np.ndarray:
        return squash(read_photo(self._examples[row].path, self._side), self._side)
