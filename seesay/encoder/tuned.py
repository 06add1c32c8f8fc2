"""A fine-tuned encoder, whose weights travel in the model folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from seesay.encoder.cnn import Architecture, CnnEncoder
from seesay.errors import SeesayError
from seesay.runtime.network import fingerprint

if TYPE_CHECKING:
    from torch import nn

_VARIANCE = "running_var"
"""Kept as its square root, because a batch norm's variance can be too large for half precision."""


class TunedEncoder(CnnEncoder):
    def __init__(self, name: str, device: str, architecture: Architecture, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        hashed = fingerprint(asdict(architecture), *(arrays[key].tobytes() for key in sorted(arrays)))
        super().__init__(name, device, architecture, hashed, self._restore)

    @classmethod
    def of(cls, original: CnnEncoder, module: nn.Module) -> TunedEncoder:
        """`module` is the original's `trainable()`, after training."""
        state = {key: value.detach().cpu() for key, value in module.state_dict().items() if value.is_floating_point()}
        arrays = {k: (v.sqrt() if k.endswith(_VARIANCE) else v).half().contiguous().numpy() for k, v in state.items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise SeesayError("the encoder's weights grew without bound in training; lower the learning rate")
        return cls(original.name, original.device, original.architecture, {k: a.copy() for k, a in arrays.items()})

    def _restore(self) -> nn.Module:
        import torch

        from seesay.encoder.backbones import TokenNetwork

        network = TokenNetwork(self.architecture)
        state = network.state_dict()
        floats = {key: value.shape for key, value in state.items() if value.is_floating_point()}
        if floats != {key: array.shape for key, array in self.arrays.items()}:
            raise SeesayError(
                f"the tuned weights do not fit {self.name} in this version of {self.architecture.library}"
            )
        for key, array in self.arrays.items():
            state[key].copy_(torch.tensor(array).float() ** (2 if key.endswith(_VARIANCE) else 1))
        return network
