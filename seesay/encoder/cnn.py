"""An ImageNet network as the encoder. It reads no text, so search rests on the aligner alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from seesay.data.cache import FeatureCache
from seesay.encoder.failures import explained
from seesay.errors import SeesayError
from seesay.runtime.network import Array, Blueprint, Network, fingerprint, load_network

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Architecture:
    """All that rebuilds a network, but for its weights."""

    library: str
    name: str
    side: int
    mean: Sequence[float]
    deviation: Sequence[float]
    timm_config: dict[str, Any] = field(default_factory=dict)
    timm_arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def ends_at_fc7(self) -> bool:
        return self.name.startswith(("vgg", "alexnet"))


class CnnEncoder:
    """Its network is built only to be exported, trained or run in torch."""

    reads_text = False

    def __init__(
        self, name: str, device: str, architecture: Architecture, fingerprint: str, build: Callable[[], nn.Module]
    ) -> None:
        self.name, self.device, self.architecture, self.fingerprint = name, device, architecture, fingerprint
        self.side, self._build = architecture.side, build
        self._example = np.zeros((1, self.side, self.side, 3), np.uint8)
        self.grid, self.width = self._remembered_shape()

    def trainable(self) -> nn.Module:
        """A fresh copy, from (photos, side, side, 3) on a scale of 0 to 255 to (photos, grid * grid, width)."""
        return self._build().train()

    def encode_pixels(self, pixels: Array) -> Array:
        return self._network(pixels)[0]

    def pooling_head(self) -> nn.Module:
        from seesay.encoder.backbones import MeanPooling

        return MeanPooling()

    def encode_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        return np.zeros((len(sentences), self.width), np.float32)

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        return np.zeros((len(words), 0), np.float32)

    @cached_property
    def _network(self) -> Network:
        blueprint = Blueprint(
            "photo-encoder", self.fingerprint, lambda _: (self._build(), (self._example,)), bfloat16=True
        )
        return load_network(blueprint, self.device)

    def _remembered_shape(self) -> list[int]:
        shapes = FeatureCache("shapes", "encoders", np.dtype((np.int32, (2,))))
        key = fingerprint(asdict(self.architecture), self.fingerprint)
        return shapes.read(shapes.fill([key], lambda _: np.array([self._measure_shape()])))[0].tolist()

    def _measure_shape(self) -> tuple[int, int]:
        import torch

        network = self._build().eval()
        with explained(f"{self.name} cannot read {self.side} pixels a side"), torch.no_grad():
            _, tokens, width = network(torch.from_numpy(self._example)).shape
        if math.isqrt(tokens) ** 2 != tokens:
            raise SeesayError(f"{self.name} gives no square map of features, so it cannot be an encoder")
        return math.isqrt(tokens), width
