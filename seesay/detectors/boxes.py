"""Geometry of boxes given as x1, y1, x2, y2 fractions. Leading dimensions broadcast."""

import torch
from torch import Tensor

GEOMETRY_FEATURES = 11


def area(xyxy: Tensor) -> Tensor:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def _overlap_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    width = torch.minimum(first[..., 2], second[..., 2]) - torch.maximum(first[..., 0], second[..., 0])
    height = torch.minimum(first[..., 3], second[..., 3]) - torch.maximum(first[..., 1], second[..., 1])
    overlap = width.relu() * height.relu()
    return overlap, area(first) + area(second) - overlap + 1e-9


def iou(first: Tensor, second: Tensor) -> Tensor:
    overlap, union = _overlap_and_union(first, second)
    return overlap / union


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    overlap, union = _overlap_and_union(first, second)
    corners = torch.minimum(first[..., :2], second[..., :2]), torch.maximum(first[..., 2:], second[..., 2:])
    return overlap / union - 1 + union / (area(torch.cat(corners, -1)) + 1e-9)


def cxcywh_to_xyxy(boxes: Tensor) -> Tensor:
    centre, half = boxes[..., :2], boxes[..., 2:] / 2
    return torch.cat([centre - half, centre + half], -1)


def patch_coverage(xyxy: Tensor, grid: int) -> Tensor:
    """(..., 4) to (..., grid * grid): the share of each box that lies on each patch."""
    edges = torch.arange(grid + 1, device=xyxy.device) / grid

    def along(low: Tensor, high: Tensor) -> Tensor:
        low = low.clamp(max=1 - 1e-3)
        high = torch.maximum(high, low + 1e-3)
        return (torch.minimum(high, edges[1:]) - torch.maximum(low, edges[:-1])).relu() / (high - low)

    across, down = along(xyxy[..., 0:1], xyxy[..., 2:3]), along(xyxy[..., 1:2], xyxy[..., 3:4])
    return (down[..., :, None] * across[..., None, :]).flatten(-2)


def geometry(xyxy: Tensor, scores: Tensor) -> Tensor:
    """(..., 4) and (...) to (..., GEOMETRY_FEATURES), each roughly between -2 and 2."""
    size = (xyxy[..., 2:] - xyxy[..., :2]).clamp_min(0.01)
    share = size[..., :1] * size[..., 1:]
    scores = scores[..., None]
    logs = torch.cat([size, scores.clamp_min(0.01)], -1).log() + 1.5
    return torch.cat([4 * xyxy - 2, 4 * size - 2, 4 * share - 2, 4 * scores - 2, logs], -1)


def suppress(xyxy: Tensor, scores: Tensor, count: int, threshold: float) -> tuple[Tensor, Tensor]:
    """Greedy suppression with fixed shapes: (batch, n, 4) and (batch, n) to `count` of each, best first.

    A kept box is averaged with its close neighbours. If too few survive, suppressed ones follow at score 0.
    """
    remaining, boxes, kept_scores = scores, [], []
    for _ in range(count):
        score, best = remaining.max(1, keepdim=True)
        overlap = iou(xyxy.gather(1, best[..., None].expand(-1, 1, 4)), xyxy)
        votes = (overlap - 0.6).relu() * (scores + 1e-6)
        boxes.append(votes[:, None] @ xyxy / votes.sum(1)[:, None, None].clamp_min(1e-12))
        kept_scores.append(score)
        remaining = remaining - (overlap > threshold) * (1 + overlap)
    return torch.cat(boxes, 1).clamp(0, 1), torch.cat(kept_scores, 1).relu()
