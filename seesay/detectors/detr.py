"""DETR as the source of boxes. It knows COCO's 80 classes, and costs more than the encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from seesay.data.photos import Photo
from seesay.detectors.boxes import cxcywh_to_xyxy, suppress
from seesay.detectors.regions import BOXES
from seesay.encoder.download import pretrained_folder
from seesay.runtime.device import torch_device
from seesay.runtime.network import Array

DETR_FILES = ("config.json", "model.safetensors")
_IMAGENET_MEAN, _IMAGENET_DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_LONGEST_TO_SHORTEST = 5 / 3


class DetrProposer:
    def __init__(self, name: str, side: int, overlap: float, device: str) -> None:
        from transformers import DetrForObjectDetection
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self._side, self._overlap, self._device = side, overlap, torch_device(device)
        model = DetrForObjectDetection.from_pretrained(pretrained_folder(name, DETR_FILES))
        self._model = torch.nn.Module.to(model.eval(), self._device)

    @torch.inference_mode()
    def __call__(self, photos: Sequence[Photo], tokens: Array) -> tuple[Array, Array]:
        # One at a time: padding would make a photo's boxes depend on its batch mates.
        outputs = [self._model(pixel_values=self._pixels(photo.image)) for photo in photos]
        boxes = cxcywh_to_xyxy(torch.cat([output.pred_boxes for output in outputs])).clamp(0, 1)
        object_scores = torch.cat([output.logits for output in outputs]).softmax(-1)[..., :-1].amax(-1)
        boxes, scores = suppress(boxes, object_scores, BOXES, self._overlap)
        return boxes.cpu().numpy(), scores.cpu().numpy()

    def _pixels(self, image: Image.Image) -> torch.Tensor:
        scale = self._side * min(1 / min(image.size), _LONGEST_TO_SHORTEST / max(image.size))
        width, height = (max(32, round(side * scale)) for side in image.size)
        pixels = torch.from_numpy(np.array(image.resize((width, height), Image.Resampling.BILINEAR))) / 255
        return ((pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).permute(2, 0, 1)[None].to(self._device)
