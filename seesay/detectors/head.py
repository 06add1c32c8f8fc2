"""The proposal head: boxes from the encoder's patch tokens, at about a hundredth of the encoder's cost."""

import torch
from torch import Tensor, nn

from seesay.detectors.boxes import cxcywh_to_xyxy, suppress
from seesay.detectors.regions import BOXES
from seesay.runtime.attention import AttentionLayer

_ANCHOR_SIDES = (0.12, 0.3, 0.65)


class ProposalHead(nn.Module):
    token_mean: Tensor
    token_deviation: Tensor
    anchors: Tensor

    def __init__(self, token_width: int, grid: int, width: int, layers: int, overlap: float) -> None:
        super().__init__()
        self.grid, self.overlap = grid, overlap
        self.register_buffer("token_mean", torch.zeros(token_width))
        self.register_buffer("token_deviation", torch.ones(token_width))
        self.register_buffer("anchors", _anchors(grid), persistent=False)
        self.embed = nn.Linear(token_width, width)
        self.positions = nn.Parameter(0.1 * torch.randn(grid * grid, width))
        self.neighbours = nn.ModuleList(nn.Conv2d(width, width, 5, padding=2, groups=width) for _ in range(layers))
        self.layers = nn.ModuleList(AttentionLayer(width) for _ in range(layers))
        last = nn.Linear(width, 5 * len(_ANCHOR_SIDES))
        nn.init.normal_(last.weight, std=0.01)
        nn.init.zeros_(last.bias)
        self.predict = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), last)

    def candidates(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, patches, width) to a box (batch, anchors, 4) and a logit (batch, anchors) for each anchor."""
        hidden = self.embed((tokens - self.token_mean) / self.token_deviation) + self.positions
        for neighbours, layer in zip(self.neighbours, self.layers, strict=True):
            picture = hidden.unflatten(1, (self.grid, self.grid)).permute(0, 3, 1, 2)
            hidden = layer(hidden + neighbours(picture).permute(0, 2, 3, 1).flatten(1, 2))
        outputs = self.predict(hidden).float().unflatten(-1, (-1, 5)).flatten(1, 2)
        centres = self.anchors[:, :2] + outputs[..., :2] * self.anchors[:, 2:] / 2
        sizes = self.anchors[:, 2:] * outputs[..., 2:4].clamp(-3, 3).exp()
        return cxcywh_to_xyxy(torch.cat([centres, sizes], -1)), outputs[..., 4] - 2

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The top boxes (batch, 19, 4) and their scores (batch, 19)."""
        boxes, logits = self.candidates(tokens)
        inside = torch.cat([boxes[..., :2].clamp(0.0, 0.99), boxes[..., 2:].clamp(0.01, 1.0)], -1)
        return suppress(inside, logits.sigmoid(), BOXES, self.overlap)


def _anchors(grid: int) -> Tensor:
    """(patches * sides, 4) as centre x, centre y, width, height."""
    centres = (torch.arange(grid) + 0.5) / grid
    y, x, side = torch.cartesian_prod(centres, centres, torch.tensor(_ANCHOR_SIDES)).T
    return torch.stack([x, y, side, side], 1)
