"""Linear layers in 8-bit integers that need no calibration data.

Plain int8 ruins a transformer's vectors, because a few channels are far larger than the rest and set the
scale for all. Turning each block of channels by a Hadamard matrix spreads them out; turning the weights by the
same matrix leaves the product unchanged. Each token has a scale of its own, so no result
depends on its batch. These layers run only in an exported graph.
"""

import torch
from torch import Tensor, nn

from seesay.runtime.hadamard import hadamard, turn
from seesay.runtime.network import OPSET

BLOCK = 32


def quantise_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """(out, in) floats to int8 and a scale for each output.

    AVX2 multiplies bytes in neighbouring pairs and saturates their sum at 16 bits, so each pair of weights,
    and not only each weight, must stay within 128 after rounding.
    """
    pair_sums = weight.unflatten(1, (-1, 2)).sum(2)
    scale = torch.cat([weight, pair_sums], 1).abs().amax(1).clamp_min(1e-12) / 127
    return (weight / scale[:, None]).round().to(torch.int8), scale


class Int8Linear(nn.Module):
    rotation: Tensor
    weight: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("rotation", torch.from_numpy(hadamard(BLOCK)))
        weight, scale = quantise_weight(turn(linear.weight.detach(), self.rotation))
        self.register_buffer("weight", weight.T.contiguous())
        self.register_buffer("scale", scale)
        self.register_buffer("bias", linear.bias.detach())

    def forward(self, inputs: Tensor) -> Tensor:
        tokens = turn(inputs, self.rotation).flatten(0, -2)
        step = torch.maximum(tokens.amax(1), -tokens.amin(1)) / 127 + 1e-12
        zero = torch.tensor(128, dtype=torch.uint8)
        codes = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            (tokens, step, zero.expand(step.shape)),
            {"axis": 0},
            dtype=torch.uint8,
            shape=tokens.shape,
            version=OPSET,
        )
        product = torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (codes, self.weight, torch.tensor(1.0), self.scale, zero),
            dtype=inputs.dtype,
            shape=(tokens.shape[0], len(self.scale)),
            version=1,
        )
        return (product * step[:, None] + self.bias).unflatten(0, inputs.shape[:-1])
