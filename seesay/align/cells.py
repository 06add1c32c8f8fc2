"""The bidirectional layers that can read a sentence."""

import torch
from torch import nn

_STOCK = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


def bidirectional_layer(cell: str, width: int) -> nn.RNNBase:
    """The paper's cell, brnn, is h_t = relu(e_t + W h_{t-1} + b): both directions take e_t as it is.

    That is a ReLU layer whose input weights are fixed at the identity, so torch's and ONNX's kernels run it.
    """
    if cell != "brnn":
        return _STOCK[cell](width, width, batch_first=True, bidirectional=True)
    layer = nn.RNN(width, width, nonlinearity="relu", batch_first=True, bidirectional=True)
    for name, weights in layer.named_parameters():
        if "_ih_" in name:
            weights.requires_grad_(False).copy_(torch.eye(width) if weights.ndim == 2 else torch.zeros(width))
    return layer


@torch.no_grad()
def pass_inputs_through(layer: nn.RNNBase) -> None:
    """Make each state its own input or, in a gated cell, a fading mean of the inputs."""
    for name, weights in layer.named_parameters():
        weights.zero_()
        if name.startswith("weight_ih"):
            gates = weights.split(layer.hidden_size)
            nn.init.eye_(gates[0 if isinstance(layer, nn.RNN) else 2])
