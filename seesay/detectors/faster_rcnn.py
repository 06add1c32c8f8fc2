"""torchvision's Faster R-CNN models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image
from torch import nn
from torchvision import models
from torchvision.transforms.functional import to_tensor

from seesay.data.cache import content_key
from seesay.detectors.objects import Finder, ObjectDetector, Objects, exact_weights, load_exact_weights
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.download import weights_file
from seesay.encoder.failures import explained
from seesay.encoder.weights import read_weights, torchvision_weights
from seesay.errors import UsageError
from seesay.runtime.device import torch_device

_CLASS_SCORES = "roi_heads.box_predictor.cls_score.weight"
_LEAST_SCORE = 0.01
_LONGEST_TO_SHORTEST = 1333 / 800
_TRAINED_WITH_NO_EPSILON = "258fb6c6"
"""How the hash of fasterrcnn_resnet50_fpn's published weights starts. torchvision sets their epsilon to 0."""


def read(settings: DetectorSettings) -> ObjectDetector:
    published = models.get_model_weights(_known(settings.torchvision)).DEFAULT
    file = weights_file(settings.weights) if settings.weights else torchvision_weights(published, "weights=FILE")
    state = read_weights(file)
    with explained(f"{file} does not hold the weights of {settings.torchvision}"):
        config = {
            "name": settings.torchvision,
            "outputs": len(state[_CLASS_SCORES]),
            "epsilon": 1e-30 if content_key(file).hex().startswith(_TRAINED_WITH_NO_EPSILON) else 1e-5,
        }
        network = _build(config)
        network.load_state_dict(state)
    config["side"] = settings.torchvision_side or network.transform.min_size[0]
    coco = published.meta["categories"]
    names = coco[1:] if len(coco) == config["outputs"] else None
    return ObjectDetector(config, exact_weights(network), range(1, len(state[_CLASS_SCORES])), names)


def finder(config: Mapping[str, Any], arrays: Mapping[str, np.ndarray], device: str) -> Finder:
    network = _build(config)
    if network.transform.min_size != (config["side"],):
        network.transform.min_size = (config["side"],)
        network.transform.max_size = round(config["side"] * _LONGEST_TO_SHORTEST)
    load_exact_weights(network, arrays).to(torch_device(device))

    def find(image: Image.Image) -> Objects:
        (found,) = network([to_tensor(image).to(torch_device(device))])
        return Objects(found["boxes"], found["scores"], found["labels"])

    return find


def _known(name: str) -> str:
    if name not in (known := models.list_models(models.detection, include="fasterrcnn_*")):
        raise UsageError(f"torchvision={name}: choose from {', '.join(known)}")
    return name


def _build(config: Mapping[str, Any]) -> Any:
    options = {"num_classes": config["outputs"], "box_score_thresh": _LEAST_SCORE}
    network = models.get_model(_known(config["name"]), weights=None, weights_backbone=None, **options)
    # Published weights come with frozen batch norms, which share one epsilon.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.eps = config["epsilon"]
    return network
