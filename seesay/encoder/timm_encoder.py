"""An ImageNet network from timm as the encoder. It reads no text, so search rests on the aligner alone."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import timm
import torch
from torch import Tensor, nn

from seesay.encoder.download import pretrained_folder
from seesay.runtime.network import Array, Blueprint, Network, fingerprint, load_network


class _FeatureMap(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, backbone: nn.Module, config: dict) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("mean", 255 * torch.tensor(config["mean"]))
        self.register_buffer("deviation", 255 * torch.tensor(config["std"]))

    def forward(self, pixels: Tensor) -> Tensor:
        scaled = ((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)
        return self.backbone(scaled)[-1].flatten(2).transpose(1, 2).float()


class _MeanPooling(nn.Module):
    def forward(self, tokens: Tensor, box_means: Tensor) -> Tensor:
        return torch.cat([tokens.mean(1, keepdim=True), box_means], 1)


class TimmEncoder:
    reads_text = False

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        weights = pretrained_folder(name, ("config.json", "model.safetensors")) / "model.safetensors"
        backbone = timm.create_model(
            f"local-dir:{weights.parent}", pretrained=True, features_only=True, out_indices=(-1,)
        )
        config = timm.data.resolve_model_data_config(backbone)
        self.side = config["input_size"][-1]
        self._module = _FeatureMap(backbone, config).eval()
        self._example = np.zeros((1, self.side, self.side, 3), np.uint8)
        with torch.no_grad():
            _, patches, self.width = self._module(torch.from_numpy(self._example)).shape
        self.grid = round(patches**0.5)
        self.fingerprint = fingerprint("timm", self.side, config["mean"], config["std"], weights.read_bytes())

    def encode_pixels(self, pixels: Array) -> Array:
        return self._network(pixels)[0]

    def pooling_head(self) -> nn.Module:
        return _MeanPooling()

    def encode_sentences(self, sentences: Sequence[str]) -> np.ndarray:
        return np.zeros((len(sentences), self.width), np.float32)

    def embed_words(self, words: Sequence[str]) -> np.ndarray:
        return np.zeros((len(words), 0), np.float32)

    @cached_property
    def _network(self) -> Network:
        blueprint = Blueprint(
            "photo-encoder", self.fingerprint, lambda _: (self._module, (self._example,)), bfloat16=True
        )
        return load_network(blueprint, self.device)
