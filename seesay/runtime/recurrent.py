"""A bidirectional GRU that exports for any length. torch's own export keeps the example's."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seesay.runtime.network import OPSET


def run_bidirectional(gru: nn.GRU, inputs: Tensor | PackedSequence) -> Tensor:
    """(batch, steps, width) to (batch, steps, 2 * hidden), or a packed sequence to (all steps, 2 * hidden)."""
    if isinstance(inputs, PackedSequence):
        return gru(inputs)[0].data
    if not torch.onnx.is_in_onnx_export():
        return gru(inputs)[0]

    def in_onnx_order(name: str) -> Tensor:
        both = torch.stack([getattr(gru, f"{name}_l0"), getattr(gru, f"{name}_l0_reverse")])
        reset, update, new = both.split([gru.hidden_size] * 3, 1)
        return torch.cat([update, reset, new], 1)

    biases = torch.cat([in_onnx_order("bias_ih"), in_onnx_order("bias_hh")], 1)
    states = torch.onnx.ops.symbolic(
        "GRU",
        (inputs.transpose(0, 1), in_onnx_order("weight_ih"), in_onnx_order("weight_hh"), biases),
        {"direction": "bidirectional", "hidden_size": gru.hidden_size, "linear_before_reset": 1},
        dtype=inputs.dtype,
        shape=(inputs.shape[1], 2, inputs.shape[0], gru.hidden_size),
        version=OPSET,
    )
    return torch.cat([states[:, 0], states[:, 1]], -1).transpose(0, 1)
