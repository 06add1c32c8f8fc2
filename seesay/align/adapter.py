"""Two small towers that tune the encoder's sentence and photo vectors to the training captions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay.runtime.dropout import Dropout


class Tower(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, vector_width: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(1))
        self.linear = nn.Linear(vector_width, width, bias=False).requires_grad_(False)
        last = nn.Linear(hidden, width + 1)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.correct = nn.Sequential(Dropout(dropout), nn.Linear(inputs, hidden), nn.GELU(), Dropout(dropout), last)

    def standardise(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) * self.scale

    def forward(self, inputs: Tensor) -> Tensor:
        """(..., width + 1): a unit vector, then how well the input fits all that it does not belong with."""
        inputs, width = self.standardise(inputs), self.linear.out_features
        vectors = functional.normalize(self.linear(inputs[..., : self.linear.in_features]), dim=-1)
        correction, commonness = self.correct(inputs).split([width, 1], -1)
        return torch.cat([functional.normalize(vectors + correction * width**-0.5, dim=-1), commonness], -1)


class Adapter(nn.Module):
    def __init__(self, encoder_width: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.sentences = Tower(encoder_width, encoder_width, hidden, width, dropout)
        self.photos = Tower(2 * encoder_width, encoder_width, hidden, width, dropout)


def photo_inputs(codes: Tensor) -> Tensor:
    """The whole photo's code beside the mean of its boxes'."""
    return torch.cat([codes[..., 0, :], codes[..., 1:, :].mean(-2)], -1)
