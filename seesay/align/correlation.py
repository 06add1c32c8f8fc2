"""Canonical correlation: the best linear joint space, in closed form. Training starts from it."""

import torch
from torch import Tensor
from torch.nn import functional


def joint_projections(first: Tensor, second: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """From paired rows, two (width, features) matrices. Each direction is weighted by its correlation, and the
    centred rows project to a deviation of 1 in all."""
    sides = [rows - rows.mean(0) for rows in (first, second)]
    whiteners = [_whitener(rows) for rows in sides]
    left, strengths, right = torch.linalg.svd(whiteners[0] @ (sides[0].T @ sides[1]) @ whiteners[1], False)
    # The floor keeps alive the directions that too few pairs say nothing about.
    strengths = (strengths / strengths[0].clamp_min(1e-12)).clamp_min(0.05)
    projections = []
    for rows, whitener, axes in zip(sides, whiteners, (left, right.T), strict=True):
        matrix = (whitener @ axes * strengths)[:, :width]
        matrix = functional.pad(matrix, (0, width - matrix.shape[1]))
        projections.append(matrix.T.contiguous() / (rows[:4096] @ matrix).std().clamp_min(1e-3))
    return projections[0], projections[1]


def _whitener(centred: Tensor) -> Tensor:
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    ridge = 2 * variances.median().relu() + 0.01 * variances.mean() + 1e-6
    return axes * (variances + ridge).rsqrt() @ axes.T
