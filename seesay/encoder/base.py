"""What every encoder offers, and the choice of one by name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from seesay.encoder.cnn_names import load_cnn, names_a_cnn, split_options
from seesay.errors import UsageError
from seesay.runtime.network import Array

if TYPE_CHECKING:
    from torch import nn

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"
_PINNED_REVISIONS = {DEFAULT_ENCODER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}


class Encoder(Protocol):
    name: str
    device: str
    side: int
    """Photos are squashed to this many pixels a side."""
    grid: int
    """Patches a side."""
    width: int
    reads_text: bool

    @property
    def fingerprint(self) -> str: ...

    def encode_pixels(self, pixels: Array) -> Array:
        """(photos, side, side, 3) uint8 to patch tokens (photos, grid * grid, width)."""

    def pooling_head(self) -> nn.Module:
        """A module from the tokens and each box's mean token to vectors, the whole photo's first."""

    def encode_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        """Unit vectors (sentences, width) in the space of the pooled vectors; zeros unless `reads_text`."""

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        """(words, features): what the encoder knows of each word alone. No features unless `reads_text`."""


def load_encoder(name: str, device: str) -> Encoder:
    source, options = split_options(name)
    if names_a_cnn(source):
        return load_cnn(source, options, device)
    if "/" not in source and not Path(source).is_dir():
        raise UsageError(
            f"unknown encoder {source!r}; give timm/NAME, torchvision/NAME, a folder, or a SigLIP 2 "
            f"such as {DEFAULT_ENCODER}"
        )
    if options:
        raise UsageError(f"{name}: only timm/ and torchvision/ encoders take options")
    from seesay.encoder.siglip import SiglipEncoder

    return SiglipEncoder(name, device, _PINNED_REVISIONS.get(name))
