"""Region records as torch tensors, for the networks that train on them or run in torch."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from seesay.detectors.regions import Regions, code_parameters
from seesay.runtime.hadamard import turn


class RegionTensors:
    """Photos' regions held on a device in 8 bits, and decoded a batch at a time."""

    def __init__(self, photos: Regions, device: str | torch.device) -> None:
        self._fields = [torch.tensor(photos[name], device=device) for name in ("codes", "boxes", "scores")]

    def batch(self, rows: np.ndarray | slice = slice(None)) -> tuple[Tensor, Tensor, Tensor]:
        """Vectors (photos, regions, width), boxes (photos, regions, 4) and scores (photos, regions)."""
        codes, boxes, scores = (field[rows] for field in self._fields)
        rotation, scale = _decoder(codes.shape[-1], codes.device)
        return turn(codes.float(), rotation) * scale, boxes, scores


@cache
def _decoder(width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    signs, rotation, gain = code_parameters(width)
    with torch.inference_mode(False):
        return torch.tensor(rotation, device=device), torch.tensor(signs / gain, device=device)
