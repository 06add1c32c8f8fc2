"""Any detectron2 model that finds boxes.

Its configs and `.pkl` weights can run code, so they are read only when the user names them. The part holds
the resolved config as JSON and the weights as safetensors.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from seesay.detectors.objects import Finder, ObjectDetector, Objects, exact_weights, load_exact_weights, resized
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.download import weights_file
from seesay.encoder.failures import explained
from seesay.encoder.weights import read_weights
from seesay.errors import SeesayError, UsageError
from seesay.runtime.device import torch_device


def read(settings: DetectorSettings) -> ObjectDetector:
    if not settings.detectron2:
        raise UsageError("kind=detectron2 needs a config: --set detectron2=FILE, or its name in the model zoo")
    configs = _configs()
    with explained(f"cannot build a model from {settings.detectron2}"):
        resolved = configs.resolve(settings.detectron2)
        network = configs.build(resolved.config)
    _load(network, settings.weights or resolved.weights)
    detector = ObjectDetector(resolved.config, exact_weights(network), range(resolved.classes), resolved.class_names)
    with explained(f"{settings.detectron2} finds no boxes in a photo alone"), torch.inference_mode():
        _finder_on(network.eval(), resolved.config | {"side": 64})(Image.new("RGB", (64, 64)))
    return detector


def finder(config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], device: str) -> Finder:
    return _finder_on(load_exact_weights(_configs().build(config), arrays).to(torch_device(device)), config)


def _finder_on(network: nn.Module, config: Mapping[str, Any]) -> Finder:
    def find(image: Image.Image) -> Objects:
        pixels = resized(image, config["side"], config["longest_side"]).permute(2, 0, 1).float()
        given = {"image": pixels.flip(0) if config["bgr"] else pixels, "width": image.width, "height": image.height}
        with warnings.catch_warnings(action="ignore"):
            (output,) = network([given])
        if "proposals" in output:
            scores = output["proposals"].objectness_logits.sigmoid()
            return Objects(
                output["proposals"].proposal_boxes.tensor, scores, torch.zeros(len(scores), dtype=torch.long)
            )
        found = output["instances"]
        return Objects(found.pred_boxes.tensor, found.scores, found.pred_classes)

    return find


def _load(network: nn.Module, weights: str) -> None:
    """detectron2 leaves random whatever the file lacks, so every weight is marked first."""
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.utils.file_io import PathManager

    if not weights:
        raise UsageError("this detectron2 config names no weights: --set weights=FILE")
    for parameter in network.parameters():
        nn.init.constant_(parameter, torch.nan)
    with explained(f"cannot load {weights}"):
        file = weights_file(PathManager.get_local_path(weights))
        if file.suffix == ".pkl":
            DetectionCheckpointer(network).load(str(file))
        else:
            network.load_state_dict(read_weights(file), strict=False)
    if missing := [name for name, parameter in network.named_parameters() if parameter.isnan().any()]:
        raise SeesayError(f"{weights} lacks {missing[0]}; name the whole detector's weights with --set weights=FILE")


def _configs() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            from seesay.detectors import detectron_configs
    except ImportError as error:
        raise SeesayError(
            f"this needs detectron2 ({error}); install seesay in an environment that has conda-forge's detectron2"
        ) from error
    return detectron_configs
