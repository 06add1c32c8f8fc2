"""timm's and torchvision's networks as torch modules from pixels to tokens."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from seesay.encoder.cnn import Architecture
from seesay.encoder.failures import explained

State = Mapping[str, Tensor]

_TORCHVISION_POOLING = ("avgpool", "adaptive_avg_pool2d", "mean", "classifier.0")
_TORCHVISION_VIT_TOKENS = "encoder.ln"
_OLD_DENSENET_NAME = re.compile(r"(denselayer\d+\.(?:norm|conv))\.([12])\.")


class TokenNetwork(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: Architecture, published: State | None = None) -> None:
        """`published` has the library's own names. With none, the weights are random, and the same each time."""
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(architecture.mean), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(architecture.deviation), persistent=False)
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
            torch.default_generator.manual_seed(0)
            with explained(f"cannot build {architecture.name} as an encoder"):
                self.backbone = (_Timm if architecture.library == "timm" else _Torchvision)(architecture, published)

    def forward(self, pixels: Tensor) -> Tensor:
        """(photos, side, side, 3) on a scale of 0 to 255, to (photos, tokens, width), row by row."""
        return self.backbone(((pixels.float() - self.mean) / self.deviation).permute(0, 3, 1, 2)).float()


class MeanPooling(nn.Module):
    def forward(self, tokens: Tensor, box_means: Tensor) -> Tensor:
        return torch.cat([tokens.mean(1, keepdim=True), box_means], 1)


class _Timm(nn.Module):
    def __init__(self, architecture: Architecture, published: State | None) -> None:
        from timm.models import model_entrypoint

        super().__init__()
        self._fc7 = architecture.ends_at_fc7
        described = architecture.timm_config | {"input_size": (3, architecture.side, architecture.side)}
        output = {"num_classes": 0} if self._fc7 else {"features_only": True, "out_indices": (-1,)}
        # Not `create_model`, whose arguments would let a model folder name files to load.
        self.network = model_entrypoint(architecture.name)(
            pretrained=published is not None,
            pretrained_cfg=described | {"state_dict": published and dict(published)},
            **architecture.timm_arguments | output,
        )
        self._channels_last = getattr(self.network, "output_fmt", None) == "NHWC"

    def forward(self, images: Tensor) -> Tensor:
        if self._fc7:
            return self.network(images)[:, None]
        features = self.network(images)[-1]
        return features.flatten(1, 2) if self._channels_last else features.flatten(2).transpose(1, 2)


class _Torchvision(nn.Module):
    def __init__(self, architecture: Architecture, published: State | None) -> None:
        from torchvision.models import feature_extraction, get_model

        super().__init__()
        # Their published weights expect another scaling, which the networks apply themselves.
        rescales = architecture.name in ("inception_v3", "googlenet")
        options: dict[str, Any] = {"transform_input": True, "init_weights": False} if rescales else {}
        whole = get_model(architecture.name, weights=None, **options)
        nodes = feature_extraction.get_graph_node_names(whole)[1]
        if architecture.ends_at_fc7:
            last = nodes[-2]
        elif _TORCHVISION_VIT_TOKENS in nodes:
            last = _TORCHVISION_VIT_TOKENS
        else:
            last = nodes[next(at for at, node in enumerate(nodes) if node in _TORCHVISION_POOLING) - 1]
        self.network = feature_extraction.create_feature_extractor(whole, {last: "features"})
        if published is not None:
            renamed = {_OLD_DENSENET_NAME.sub(r"\1\2.", name): value for name, value in published.items()}
            if missing := self.network.load_state_dict(renamed, strict=False).missing_keys:
                raise ValueError(f"the weights are another network's: they lack {missing[0]}")

    def forward(self, images: Tensor) -> Tensor:
        features = self.network(images)["features"]
        if features.ndim == 2:
            return features[:, None]
        after_the_class_token = features.ndim == 3
        return features[:, 1:] if after_the_class_token else features.flatten(2).transpose(1, 2)
