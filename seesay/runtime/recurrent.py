"""Bidirectional recurrent layers that export for any length. torch's own export keeps the example's."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seesay.runtime.network import OPSET

_IN_ONNX: dict[str, tuple[str, tuple[int, ...], dict[str, Any]]] = {
    "GRU": ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "LSTM": ("LSTM", (0, 3, 1, 2), {}),
    "RNN_TANH": ("RNN", (0,), {}),
    "RNN_RELU": ("RNN", (0,), {"activations": ["Relu", "Relu"]}),
}
"""The operator, torch's gates in its order, and its attributes."""


def run_bidirectional(rnn: nn.RNNBase, inputs: Tensor | PackedSequence) -> Tensor:
    """(batch, steps, width) to (batch, steps, 2 * hidden), or a packed sequence to (all steps, 2 * hidden)."""
    if isinstance(inputs, PackedSequence):
        return rnn(inputs)[0].data
    if not torch.onnx.is_in_onnx_export():
        return rnn(inputs)[0]
    operator, order, attributes = _IN_ONNX[rnn.mode]

    def in_onnx_order(name: str) -> Tensor:
        both = torch.stack([getattr(rnn, f"{name}_l0"), getattr(rnn, f"{name}_l0_reverse")])
        gates = both.split([rnn.hidden_size] * len(order), 1)
        return torch.cat([gates[at] for at in order], 1)

    biases = torch.cat([in_onnx_order("bias_ih"), in_onnx_order("bias_hh")], 1)
    states = torch.onnx.ops.symbolic(
        operator,
        (inputs.transpose(0, 1), in_onnx_order("weight_ih"), in_onnx_order("weight_hh"), biases),
        {"direction": "bidirectional", "hidden_size": rnn.hidden_size, **attributes},
        dtype=inputs.dtype,
        shape=(inputs.shape[1], 2, inputs.shape[0], rnn.hidden_size),
        version=OPSET,
    )
    return torch.cat([states[:, 0], states[:, 1]], -1).transpose(0, 1)
