"""Region records as torch tensors, for the networks that train on them or run in torch."""

import numpy as np
import torch
from torch import Tensor

from seesay.detectors.regions import Regions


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

    def whole_photos(self) -> Tensor:
        return self._fields[0][:, 0].float()
