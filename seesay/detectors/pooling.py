"""Region vectors from patch tokens and boxes, with no second pass through the encoder."""

from torch import Tensor, nn
from torch.nn import functional

from seesay.detectors.boxes import patch_coverage


class RegionPooling(nn.Module):
    def __init__(self, head: nn.Module, grid: int) -> None:
        super().__init__()
        self.head, self.grid = head, grid

    def forward(self, tokens: Tensor, boxes: Tensor) -> Tensor:
        """(batch, patches, width) and (batch, boxes, 4) to unit vectors (batch, 1 + boxes, width)."""
        return functional.normalize(self.head(tokens, patch_coverage(boxes, self.grid) @ tokens), dim=-1)
