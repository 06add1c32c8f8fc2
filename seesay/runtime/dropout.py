"""Dropout that is cheap on a CPU, where drawing the mask can take longer than the layer that it guards."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """One mask for each row of the first dimension, shared by its regions or steps."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.share):
            return inputs
        shape = len(inputs), *[1] * (inputs.ndim - 2), inputs.shape[-1]
        return inputs * ((torch.rand(shape, device=inputs.device) >= self.share) / (1 - self.share))
