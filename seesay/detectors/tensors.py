"""Region records as torch tensors, for the networks that train on them or run in torch."""

import numpy as np
import torch
from torch import Tensor

from seesay.data.cache import CachedRows
from seesay.detectors.regions import Regions
from seesay.runtime.batches import in_slices

_MOST_BYTES_ON_A_GPU = 2**29


class RegionTensors:
    """Photos' regions held on a device in 8 bits. Codes are only turned and scaled vectors, so networks read them."""

    def __init__(self, photos: Regions, device: str | torch.device) -> None:
        self._fields = [torch.tensor(photos[name], device=device) for name in ("codes", "boxes", "scores")]

    def __len__(self) -> int:
        return len(self._fields[0])

    def batch(self, rows: np.ndarray | slice = slice(None)) -> tuple[Tensor, Tensor, Tensor]:
        """Codes (photos, regions, width) as floats, boxes (photos, regions, 4) and scores (photos, regions)."""
        codes, boxes, scores = (field[rows] for field in self._fields)
        return codes.float(), boxes, scores


class RegionStream:
    """A training set's regions, read from the cache a batch at a time. A GPU, whose steps are short, keeps them
    if they are few."""

    def __init__(self, stored: CachedRows, device: str) -> None:
        self.stored, self._device = stored, device
        keeps = device != "cpu" and stored.nbytes <= _MOST_BYTES_ON_A_GPU
        self._kept = RegionTensors(stored.read_all(), device) if keeps else None

    def __len__(self) -> int:
        return len(self.stored)

    def batch(self, rows: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """As `RegionTensors.batch`."""
        return self._kept.batch(rows) if self._kept else RegionTensors(self.stored.read(rows), self._device).batch()

    def whole_photos(self, rows: np.ndarray) -> Tensor:
        return torch.cat([self.batch(some)[0][:, 0].clone() for some in in_slices(rows, 64)])
