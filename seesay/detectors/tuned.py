"""How a detector part names its encoder, and carries that encoder's weights once they are tuned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import numpy as safetensors_numpy

from seesay.detectors.detector import Detector
from seesay.encoder.base import Encoder, load_encoder
from seesay.encoder.cnn import Architecture, CnnEncoder
from seesay.encoder.tuned import TunedEncoder
from seesay.errors import UsageError
from seesay.parts import Part

if TYPE_CHECKING:
    from torch import nn

_ENCODER = "encoder."


def detector_part(
    encoder: Encoder,
    config: dict[str, Any],
    trained: dict[str, Any],
    network: nn.Module | None = None,
    arrays: Mapping[str, np.ndarray] = {},
) -> Part:
    """`arrays` keep their precision."""
    config = config | {"encoder": encoder.name}
    if isinstance(encoder, TunedEncoder):
        config["tuned"] = asdict(encoder.architecture)
        arrays = {**arrays, **{_ENCODER + key: array for key, array in encoder.arrays.items()}}
    part = Part.create("detector", encoder.fingerprint, config, trained, network)
    return replace(part, weights=safetensors_numpy.save({**part.arrays, **arrays})) if arrays else part


def encoder_of(part: Part, device: str) -> Encoder:
    if "tuned" not in part.config:
        return load_encoder(part.config["encoder"], device)
    arrays = {key.removeprefix(_ENCODER): array for key, array in part.arrays.items() if key.startswith(_ENCODER)}
    return TunedEncoder(part.config["encoder"], device, Architecture(**part.config["tuned"]), arrays)


def with_tuned_encoder(detector: Detector, module: nn.Module) -> Detector:
    """The same boxes, with vectors from `module`: the encoder's `trainable()`, after training."""
    part = detector.part
    if not isinstance(detector.encoder, CnnEncoder):
        raise UsageError(f"{detector.encoder.name} cannot be fine-tuned; choose a timm/ or torchvision/ encoder")
    if part.config["kind"] == "head":
        raise UsageError("a proposal head reads the encoder as it was; to fine-tune, choose another kind, such as grid")
    encoder = TunedEncoder.of(detector.encoder, module)
    return Detector(detector_part(encoder, part.config, part.trained, arrays=part.arrays), encoder)
