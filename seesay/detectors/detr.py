"""DETR as the source of boxes and of classes. It knows COCO's 80, and costs more than the encoder."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from seesay.data.cache import content_key
from seesay.data.photos import Photo, squash
from seesay.detectors.boxes import cxcywh_to_xyxy, suppress
from seesay.detectors.objects import resized
from seesay.detectors.regions import BOXES
from seesay.encoder.download import pretrained_folder
from seesay.errors import SeesayError
from seesay.runtime.device import torch_device
from seesay.runtime.network import Array, Blueprint, load_network, to_numpy

DETR_FILES = ("config.json", "model.safetensors")
_IMAGENET_MEAN, _IMAGENET_DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_LONGEST_TO_SHORTEST = 5 / 3
_COCO_IDS, _COCO_IDS_NEVER_LABELLED = 91, (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


def detr_folder(name: str) -> Path:
    folder = pretrained_folder(name, DETR_FILES)
    if json.loads((folder / "config.json").read_bytes()).get("model_type") != "detr":
        raise SeesayError(f"{name} is not a DETR model; facebook/detr-resnet-50 is one")
    return folder


def detr_hash(name: str) -> str:
    return content_key(detr_folder(name) / "model.safetensors").hex()


def detr_labels(name: str) -> dict[int, str]:
    """The name of each output that stands for a class."""
    named = json.loads((detr_folder(name) / "config.json").read_bytes()).get("id2label", {0: "LABEL_0", 1: "LABEL_1"})
    labels = dict(sorted((int(output), label) for output, label in named.items()))
    unused = _COCO_IDS_NEVER_LABELLED if len(labels) == _COCO_IDS and labels[1] == "person" else ()
    return {output: label for output, label in labels.items() if label != "N/A" and output not in unused}


class _Detr(nn.Module):
    def __init__(self, name: str) -> None:
        from transformers import DetrForObjectDetection
        from transformers.utils import logging

        super().__init__()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.model = DetrForObjectDetection.from_pretrained(detr_folder(name))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """(photos, height, width, 3) uint8 to boxes (photos, queries, 4) and confidences (photos, queries, outputs)."""
        scaled = (pixels / 255 - _IMAGENET_MEAN.to(pixels.device)) / _IMAGENET_DEVIATION.to(pixels.device)
        output = self.model(pixel_values=scaled.permute(0, 3, 1, 2))
        return cxcywh_to_xyxy(output.pred_boxes).clamp(0, 1), output.logits.softmax(-1)[..., :-1]


class DetrProposer:
    def __init__(self, name: str, side: int, overlap: float, device: str) -> None:
        self._side, self._overlap, self._device = side, overlap, torch_device(device)
        self._model = _Detr(name).eval().to(self._device)

    @torch.inference_mode()
    def __call__(self, photos: Sequence[Photo], tokens: Array) -> tuple[Array, Array]:
        # One at a time: padding would make a photo's boxes depend on its batch mates.
        outputs = [self._model(self._pixels(photo.image)) for photo in photos]
        boxes, confidences = map(torch.cat, zip(*outputs, strict=True))
        boxes, scores = suppress(boxes, confidences.amax(-1), BOXES, self._overlap)
        return boxes.cpu().numpy(), scores.cpu().numpy()

    def _pixels(self, image: Image.Image) -> Tensor:
        return resized(image, self._side, self._side * _LONGEST_TO_SHORTEST)[None].to(self._device)


class DetrClassifier:
    """Squashes photos to one shape, so that they share a batch on a GPU and an exported graph on a CPU."""

    def __init__(self, name: str, key: str, side: int, device: str) -> None:
        example = (np.zeros((1, side, side, 3), np.uint8),)
        self._side = side
        self._network = load_network(Blueprint("object-detector", key, lambda _: (_Detr(name), example)), device)

    def __call__(self, photos: Sequence[Photo]) -> np.ndarray:
        """Each output's highest confidence: (photos, outputs)."""
        return to_numpy(self._network(np.stack([squash(photo, self._side) for photo in photos]))[1]).max(1)
