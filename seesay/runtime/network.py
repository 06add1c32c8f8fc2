"""One way to call a torch module with arrays, whichever device runs it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import nn

OPSET = 20

Array = Any
"""A numpy array, or a tensor that a network has left on its GPU for the next network to read."""


@dataclass(frozen=True)
class Blueprint:
    """How to make a network. On the CPU, `build` is called only when no graph is cached under `key`.

    `build` gives the module and example inputs of one row; its argument says whether this is for the CPU's
    graph. `key` covers the weights. Inputs have the example's shape, but for the number of rows
    and, in those listed in `ragged_inputs`, the length of a row.
    """

    name: str
    key: str
    build: Callable[[bool], tuple[nn.Module, tuple[np.ndarray, ...]]]
    bfloat16: bool = False
    ragged_inputs: tuple[int, ...] = ()


class Network(Protocol):
    def __call__(self, *inputs: Array) -> tuple[Array, ...]: ...


def load_network(blueprint: Blueprint, device: str) -> Network:
    if device == "cpu":
        from seesay.runtime.onnx_network import OnnxNetwork

        return OnnxNetwork(blueprint)
    from seesay.runtime.torch_network import TorchNetwork

    return TorchNetwork(blueprint, device)


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def fingerprint(*parts: object) -> str:
    """A short hash of bytes and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]
